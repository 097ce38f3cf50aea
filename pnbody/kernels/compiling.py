"""How kernels are compiled.

No kernel allocates, and none uses `fastmath`: the order of every sum is the one written.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
from llvmlite import ir

from pnbody.kernel_cache import KernelCache

COMPILED = ("kernels", "integrators")  # the only folders that may hold compiled code
CACHE = KernelCache(path for name in COMPILED for path in Path(__file__).parents[1].glob(f"{name}/*.py"))
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    return CACHE.keeping(numba.njit(nogil=True, **_OPTIONS)(function))


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. Python must not call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def either(function: Callable) -> Any:
    """A function that Python runs as it stands, and that kernels compile into themselves."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def compiled_form(function: Callable) -> Callable:
    """Decorates what kernels run where they call this Python function."""

    def register(form: Callable) -> None:
        options = {"forceinline": True, **_OPTIONS}
        numba.extending.overload(function, jit_options=options, strict=False)(lambda *_: form)

    return register


@numba.extending.intrinsic
def call_address(_: Any, address: Any, number: Any) -> Any:
    """Call the C function `void f(int64)` at this address."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return numba.types.none(numba.types.int64, numba.types.int64), emit
