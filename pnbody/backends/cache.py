"""The kernel cache, where compiled code is kept: one checksummed file for each signature of a kernel.

numba's own cache cannot be read where it cannot be written, and fails on a damaged file. It also numbers its
files through an index, so two jobs that compile at once can file one's code under the other's types.
"""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import platformdirs

from pnbody.backends.numba_internals import FEATURES, PROCESSOR, SYSTEM, replace_cache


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
        name = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__qualname__}"
        replace_cache(kernel, partial(self._read, name), partial(self._write, name))
        return kernel

    def _path(self, name: str, signature: tuple) -> Path:
        return self.folder / f"{name}-{_digest(' '.join(map(str, signature)).encode())}"

    def _read(self, name: str, signature: tuple) -> bytes | None:
        try:
            checksum, _, code = self._path(name, signature).read_bytes().partition(b"\n")
        except OSError:
            return None
        return code if checksum == _digest(code).encode() else None

    def _write(self, name: str, signature: tuple, code: bytes) -> None:
        unfinished = self.folder / f"{uuid.uuid4().hex}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(_digest(code).encode() + b"\n" + code)
            unfinished.replace(self._path(name, signature))
        except OSError as error:
            self.unsaved.append(error)
            with suppress(OSError):
                unfinished.unlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
