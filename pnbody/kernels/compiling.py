"""How kernels are compiled, and where the machine code is kept.

No kernel allocates, and none uses `fastmath`: the order of every sum is the one written.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _cache_folder() -> Path:
    """numba misses a change in a callee's file, so the folder is named for all that the code depends on."""
    sources = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    processor = llvmlite.binding.get_host_cpu_name() + llvmlite.binding.get_host_cpu_features().flatten()
    key = hashlib.sha256(repr([sources, processor, numba.__version__, __file__]).encode()).hexdigest()
    return Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody")) / key[:16]


CACHE = _cache_folder()


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    numba.config.CACHE_DIR = others
    return compiled


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. Python must not call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
