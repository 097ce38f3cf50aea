"""GADGET's formats 1 and 2: a sequence of Fortran records. In format 2 a record with a label precedes each.

A record's length comes before and after it. The first gives the byte order, and each block's gives its
precision. No block is touched until both lengths agree with the header's counts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np

from pnbody.formats.contents import Universe
from pnbody.formats.gadget_header import TYPES, Columns, Header, Stored, damaged
from pnbody.units import SYSTEMS, Units

NAME = "GADGET format 1 or 2"

HEADER = np.dtype(
    [
        ("counts", "u4", TYPES),
        ("masses", "f8", TYPES),
        ("time", "f8"),
        ("redshift", "f8"),
        ("star_formation", "i4"),
        ("feedback", "i4"),
        ("totals", "u4", TYPES),
        ("cooling", "i4"),
        ("files", "i4"),
        ("box", "f8"),
        ("omega_matter", "f8"),
        ("omega_lambda", "f8"),
        ("hubble", "f8"),
        ("unused", "V56"),
        # The format has no place for units, so pnbody keeps them at the end of the header's padding.
        ("mark", "S8"),
        ("G", "f8"),
        ("sizes", "f8", 3),  # of length, mass and velocity, in cgs; zeros if they have none
    ]
)
MARK = b"pnbody 1"
BLOCKS = (  # in file order: the column, its label, the shape of a row, and the dtypes that it may have
    ("position", b"POS ", (3,), ("f4", "f8")),
    ("velocity", b"VEL ", (3,), ("f4", "f8")),
    ("id", b"ID  ", (), ("u4", "u8")),
    ("mass", b"MASS", (), ("f4", "f8")),
)
MARKER = 4  # bytes in a record's length
LABEL_BYTES = 8  # the label, and the length of the next record


def recognises(head: bytes) -> bool:
    length = LABEL_BYTES if head[MARKER : 2 * MARKER] == b"HEAD" else HEADER.itemsize
    return head[:MARKER] in (length.to_bytes(MARKER, "little"), length.to_bytes(MARKER, "big"))


@contextmanager
def stored(path: Path) -> Iterator[Stored]:
    records = _Records(path)
    header = _header(records)
    yield Stored(header, _columns(records, header))


class _Records:
    """A file's records, mapped and not yet read."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size < 2 * MARKER:
            raise damaged("it ends before its header does")
        self._bytes, self._at = np.asarray(np.memmap(path, mode="r")), 0
        is_little = self._bytes[:MARKER].view("<u4")[0] in (HEADER.itemsize, LABEL_BYTES)
        self.order: Literal["<", ">"] = "<" if is_little else ">"
        self.has_labels = self._bytes[MARKER : 2 * MARKER].tobytes() == b"HEAD"

    def take(self, name: str, label: bytes, count: int, *dtypes: str) -> np.ndarray:
        """The next record, or the one with this label, as `count` values of the dtype that fits it."""
        if self.has_labels:
            self._seek(name, label)
        return self._next(name, count, *dtypes)

    def _seek(self, name: str, label: bytes) -> None:
        if self._bytes[self._at + MARKER :][: len(label)].tobytes() != label:  # they may be in any order
            self._at = 0
        while not self._next(name, LABEL_BYTES, "u1").tobytes().startswith(label):
            self._next(name, self._length(name, 0), "u1")

    def _next(self, name: str, count: int, *dtypes: str) -> np.ndarray:
        length = self._length(name, 0)
        for dtype in dtypes:
            size = count * np.dtype(dtype).itemsize
            if size % 2**32 == length == self._length(name, MARKER + size):  # lengths wrap at 4 GiB
                start, self._at = self._at + MARKER, self._at + 2 * MARKER + size
                return self._bytes[start : start + size].view(self.order + dtype)
        raise damaged(f"the {name} block has the wrong length")

    def _length(self, name: str, offset: int) -> int:
        if (start := self._at + offset) + MARKER > len(self._bytes):
            raise damaged(f"it ends before its {name} block does")
        return int(self._bytes[start : start + MARKER].view(self.order + "u4")[0])


def _header(records: _Records) -> Header:
    record = records.take("header", b"HEAD", HEADER.itemsize, "u1")
    (raw,) = np.frombuffer(record, HEADER.newbyteorder(records.order))
    universe = Universe(*(float(raw[name]) for name in Universe._fields))
    header = Header(
        format=f"GADGET format {1 + records.has_labels}",
        universe=universe if universe.expands(raw["time"]) else None,
        **{name: raw[name].tolist() for name in ("counts", "totals", "masses", "time", "files")},
    )
    if raw["mark"] != MARK:
        return header
    G, sizes = float(raw["G"]), raw["sizes"].tolist()
    if not all(1e-100 < number < 1e100 for number in ([G, *sizes] if any(sizes) else [G])):
        raise damaged("its units are not positive numbers")
    units = Units.from_cgs(*sizes) if any(sizes) else SYSTEMS["nbody"]
    return replace(header, units=units.with_G(G), units_declared=True)


def _columns(records: _Records, header: Header) -> dict[int, Columns]:
    """The blocks that gravity needs, split by type. In format 1 those of the gas come after them."""
    columns: dict[int, Columns] = {kind: {} for kind in header.types}
    for name, label, row, dtypes in BLOCKS:
        types = [kind for kind in header.types if name != "mass" or header.masses[kind] == 0]
        if types:
            ends = np.cumsum([header.counts[kind] for kind in types])
            block = records.take(name, label, int(ends[-1]) * prod(row), *dtypes).reshape(-1, *row)
            for kind, part in zip(types, np.split(block, ends[:-1]), strict=True):
                columns[kind][name] = part
    return columns
