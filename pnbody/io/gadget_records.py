"""The Fortran records of GADGET's formats 1 and 2. In format 2 a record with a label precedes each.

A record's length comes before and after it. The first gives the byte order, and each block's gives its
precision. No block is touched until both lengths agree with the header's counts.
"""

from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Literal

import numpy as np

from pnbody.core.errors import InputError
from pnbody.io.gadget_header import damaged

MARKER = 4  # bytes in a record's length
LABEL_BYTES = 8  # the label, and the length of the next record


class Records:
    """A file's records, mapped and not yet read."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size < 2 * MARKER:
            raise damaged("it ends before its header does")
        self._bytes, self._at = np.asarray(np.memmap(path, mode="r")), 0
        self.order: Literal["<", ">"] = "<" if self._bytes[:MARKER].view("<u4")[0] < 2**16 else ">"
        self.has_labels = self._bytes[MARKER : 2 * MARKER].tobytes() == b"HEAD"

    @property
    def bytes_left(self) -> int:
        return len(self._bytes) - self._at

    def take_bytes(self, name: str, label: bytes = b"") -> np.ndarray:
        """The next record, or the one with this label, whatever its length. It must be whole."""
        self._find(name, label)
        return self._next(name, self._length(name, self._at), "u1")

    def take(self, name: str, label: bytes, count: int, *dtypes: str) -> np.ndarray:
        """The next record, or the one with this label, as `count` values of the dtype that fits it."""
        self._find(name, label)
        return self._next(name, count, *dtypes)

    def take_if_fits(self, count: int, *dtypes: str) -> np.ndarray | None:
        """The next record, if it is whole and has this many values."""
        try:
            return self._next("next", count, *dtypes)
        except InputError:
            return None

    def labels(self) -> list[bytes]:
        """Of format 2's blocks, as far as they are whole."""
        found, records = [], copy(self)
        records._at = 0
        with suppress(InputError):
            while True:
                found.append(records._next("next", LABEL_BYTES, "u1")[:4].tobytes())
                records._skip("next")
        return found

    def _find(self, name: str, label: bytes) -> None:
        if not (self._seek(name, label) if self.has_labels else self.bytes_left):
            raise InputError(
                f"it has no {name} block, which its header calls for: it was written without one, "
                "or cut short. Add the block, or copy the file again."
            )

    def _seek(self, name: str, label: bytes) -> bool:
        if self._bytes[self._at + MARKER :][: len(label)].tobytes() != label:  # they may be in any order
            self._at = 0
        while self.bytes_left >= MARKER:
            if self._next(name, LABEL_BYTES, "u1").tobytes().startswith(label):
                return True
            self._skip(name)
        return False

    def _skip(self, name: str) -> None:
        length = self._length(name, self._at)
        while self._length(name, self._at + MARKER + length) != length % 2**32:
            length += 2**32
        self._at += length + 2 * MARKER

    def _next(self, name: str, count: int, *dtypes: str) -> np.ndarray:
        length, start = self._length(name, self._at), self._at + MARKER
        for dtype in dtypes:
            size = count * np.dtype(dtype).itemsize
            if size % 2**32 == length == self._length(name, start + size):  # lengths wrap at 4 GiB
                self._at = start + size + MARKER
                return self._bytes[start : start + size].view(self.order + dtype)
        raise damaged(f"the {name} block has the wrong length")

    def _length(self, name: str, start: int) -> int:
        if start + MARKER > len(self._bytes):
            raise damaged(f"it ends before its {name} block does")
        return int(self._bytes[start : start + MARKER].view(self.order + "u4")[0])
