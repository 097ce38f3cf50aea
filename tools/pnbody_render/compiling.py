"""How the hot loops are compiled. They release the interpreter's lock, so threads draw side by side."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from pnbody.backends.cache import KernelCache
from pnbody.backends.numba_internals import NO_ALLOCATION

CACHE = KernelCache(Path(__file__).parent.glob("*.py"))


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    return CACHE.keeping(numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. It counts no references, so must not allocate."""
    return numba.njit(forceinline=True, error_model="numpy", **NO_ALLOCATION)(function)
