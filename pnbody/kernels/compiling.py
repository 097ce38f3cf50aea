"""How kernels are compiled, and where the machine code is kept.

No kernel allocates, and none uses `fastmath`: the order of every sum is the one written.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numba.extending
import platformdirs
from llvmlite import ir
from numba.core import caching, compiler, registry, serialize

COMPILED = ("kernels", "integrators")  # the only folders that may hold compiled code
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# What numba compiles for: the system, the processor's name, and its features as "+avx2,-avx512f".
SYSTEM, PROCESSOR, FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()


def _cache_folder() -> Path:
    """It is named for all that the code depends on, so nothing in it can go stale."""
    package = Path(__file__).parents[1]
    sources = [path.read_text("utf-8") for name in COMPILED for path in sorted(package.glob(f"{name}/*.py"))]
    made_from = [sources, SYSTEM, PROCESSOR, FEATURES, numba.__version__, sys.implementation.cache_tag]
    key = hashlib.sha256(repr(made_from).encode()).hexdigest()
    return Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody")) / key[:16]


CACHE = _cache_folder()
UNSAVED: list[OSError] = []  # why kernels that this process compiled are not in the cache


class _Files(caching.NullCache):
    """One checksummed file for each signature of a kernel.

    numba's own cache cannot be read where it cannot be written, and fails on a damaged file. It also numbers
    its files through an index, so two jobs that compile at once can file one's code under the other's types.
    """

    def __init__(self, function: Callable) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"

    def _path(self, signature: tuple) -> Path:
        types = hashlib.sha256(" ".join(map(str, signature)).encode()).hexdigest()
        return CACHE / f"{self._name}-{types[:16]}"

    def load_overload(self, signature: tuple, context: Any) -> Any:
        try:
            checksum, _, code = self._path(signature).read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(code):
            return None
        # numba would refresh the context here, which loads all that it needs to compile. Kernels that do not
        # allocate need none of it to run, and it is a quarter of a rank's start-up.
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        code, unfinished = serialize.dumps(compiled._reduce()), CACHE / f"{uuid.uuid4().hex}.part"
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(_checksum(code) + b"\n" + code)
            unfinished.replace(self._path(signature))
        except OSError as error:
            UNSAVED.append(error)
            with suppress(OSError):
                unfinished.unlink()


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(code).hexdigest().encode()


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Files(function)
    return compiled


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
