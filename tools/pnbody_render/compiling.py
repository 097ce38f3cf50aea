"""How the hot loops are compiled. They release the interpreter's lock, so threads draw side by side."""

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
import platformdirs
from numba.core import caching, compiler, registry, serialize


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _cache_folder() -> Path:
    """It is named for all that the code depends on, so nothing in it can go stale."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    machine = registry.cpu_target.target_context.codegen().magic_tuple()
    made_from = [sources, machine, numba.__version__, sys.implementation.cache_tag]
    root = Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody"))
    return root / f"render-{_digest(repr(made_from).encode())}"


CACHE = _cache_folder()


class _Files(caching.NullCache):
    """One checksummed file for each signature: numba's own cache fails where it is read-only or damaged."""

    def __init__(self, function: Callable) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"

    def _path(self, signature: tuple) -> Path:
        return CACHE / f"{self._name}-{_digest(' '.join(map(str, signature)).encode())}"

    def load_overload(self, signature: tuple, context: Any) -> Any:
        try:
            checksum, _, code = self._path(signature).read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _digest(code).encode():
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        code, unfinished = serialize.dumps(compiled._reduce()), CACHE / f"{uuid.uuid4().hex}.part"
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(_digest(code).encode() + b"\n" + code)
            unfinished.replace(self._path(signature))
        except OSError:  # the next render compiles again
            with suppress(OSError):
                unfinished.unlink()


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once per machine."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _Files(function)
    return compiled


def inlined(function: Callable) -> Any:
    """Compile a function into the kernels that call it. It counts no references, so must not allocate."""
    return numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function)
