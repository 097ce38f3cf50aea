"""How the hot loops are compiled. They release the interpreter's lock, so threads draw side by side.

A kernel calls only helpers in its own file, because numba's cache misses a change in any other.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

CACHE = Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody")) / "render"


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    numba.config.CACHE_DIR = others
    return compiled


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it."""
    return numba.njit(forceinline=True, error_model="numpy")(function)
