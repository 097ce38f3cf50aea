"""Where compiled code is kept: one checksummed file for each signature of a kernel.

numba's own cache cannot be read where it cannot be written, and fails on a damaged file. It also numbers its
files through an index, so two jobs that compile at once can file one's code under the other's types.

This is the one module that `pnbody_render` shares, so it imports nothing from `pnbody`.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, registry, serialize

# What numba compiles for: the system, the processor's name, and its features as "+avx2,-avx512f".
SYSTEM, PROCESSOR, FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()


class KernelCache:
    def __init__(self, sources: Iterable[Path]) -> None:
        """Its folder is named for all that the code depends on, so nothing in it can go stale."""
        texts = [path.read_text("utf-8") for path in (Path(__file__), *sorted(sources))]
        made_from = [texts, SYSTEM, PROCESSOR, FEATURES, numba.__version__, sys.implementation.cache_tag]
        root = Path(os.environ.get("PNBODY_CACHE") or platformdirs.user_cache_path("pnbody"))
        self.folder = root / _digest(repr(made_from).encode())
        self.unsaved: list[OSError] = []  # why kernels that this process compiled are not in it

    def keeping(self, kernel: Any) -> Any:
        """The result of `numba.njit`, which from now on uses this cache."""
        kernel._cache = _Files(self, kernel)
        return kernel


class _Files(caching.NullCache):
    def __init__(self, cache: KernelCache, kernel: Any) -> None:
        self._cache, self._may_allocate = cache, kernel.targetoptions.get("_nrt", True)
        self._name = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__qualname__}"

    def _path(self, signature: tuple) -> Path:
        return self._cache.folder / f"{self._name}-{_digest(' '.join(map(str, signature)).encode())}"

    def load_overload(self, signature: tuple, context: Any) -> Any:
        try:
            checksum, _, code = self._path(signature).read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _digest(code).encode():
            return None
        if self._may_allocate:  # others need none of what this loads, which is a quarter of a rank's start-up
            context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        code, folder = serialize.dumps(compiled._reduce()), self._cache.folder
        unfinished = folder / f"{uuid.uuid4().hex}.part"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(_digest(code).encode() + b"\n" + code)
            unfinished.replace(self._path(signature))
        except OSError as error:
            self._cache.unsaved.append(error)
            with suppress(OSError):
                unfinished.unlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
