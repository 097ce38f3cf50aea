"""How the hot loops are compiled. They release the interpreter's lock, so threads draw side by side."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs


def _cache_folder() -> Path:
    """numba misses a change in any file but a kernel's own, so the folder is named for all the sources."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody"))
    return root / f"render-{hashlib.sha256(sources).hexdigest()[:16]}"


CACHE = _cache_folder()


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    numba.config.CACHE_DIR = others
    return compiled


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. It counts no references, so must not allocate."""
    return numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function)
