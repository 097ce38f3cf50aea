"""How kernels are compiled.

No kernel allocates, and none uses `fastmath`: the order of every sum is the one written.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import extending

from pnbody.backends.cache import KernelCache
from pnbody.backends.numba_internals import NO_ALLOCATION, NOT_FOR_PYTHON

Function = TypeVar("Function", bound=Callable)
Class = TypeVar("Class", bound=type)

COMPILED = ("backends", "tree", "gravity", "integrators")  # the only folders that may hold compiled code
CACHE = KernelCache(path for name in COMPILED for path in Path(__file__).parents[1].glob(f"{name}/**/*.py"))
_OPTIONS = {"error_model": "numpy", **NO_ALLOCATION}
_INLINE = {"forceinline": True, **_OPTIONS}


def kernel(function: Callable, inline: bool = False) -> Any:
    """Compile a function that Python calls, once per machine."""
    return CACHE.keeping(numba.njit(nogil=True, forceinline=inline, **_OPTIONS)(function))


def inlined_kernel(function: Callable) -> Any:
    """One that Python calls, and that other kernels compile into themselves."""
    return kernel(function, inline=True)


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. Python must not call it."""
    return numba.njit(**NOT_FOR_PYTHON, **_INLINE)(function)


def either(function: Function) -> Function:
    """A function that Python runs as it stands, and that kernels compile into themselves."""
    return extending.register_jitable(**_INLINE)(function)


def compiled_form(function: Callable) -> Callable:
    """Decorates what kernels run where they call this Python function."""
    return lambda form: extending.overload(function, jit_options=_INLINE, strict=False)(lambda *_: form)


def interface(declaration: Class) -> Class:
    """Let kernels call this class's methods, on any named tuple that has them.

    A tuple's class is part of its type, so each gets its own machine code and no choice is left to run time.
    """

    def add(name: str, method: Callable) -> None:
        find = wraps(method)(lambda owner, *_: getattr(owner.instance_class, name))
        extending.overload_method(numba.types.BaseNamedTuple, name, jit_options=_INLINE, strict=False)(find)

    for name, member in vars(declaration).items():
        if callable(member) and not name.startswith("_"):
            add(name, member)
    return declaration
