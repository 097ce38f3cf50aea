"""GADGET's format 1: a sequence of Fortran records.

A record's length comes before and after it. The header's gives the byte order, and each block's gives its
precision. No block is touched until both lengths agree with the header's counts.
"""

from dataclasses import fields
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np

from pnbody.errors import InputError
from pnbody.formats.contents import Contents
from pnbody.formats.gadget_header import TYPES, Columns, Header, damaged
from pnbody.parallel.world import World
from pnbody.units import SYSTEMS

NAME = "GADGET format 1"

HEADER_BYTES = 256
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
    ]
)
BLOCKS = (  # in file order: the column, the shape of a row, and the dtypes that it may have
    ("position", (3,), ("f4", "f8")),
    ("velocity", (3,), ("f4", "f8")),
    ("id", (), ("u4", "u8")),
    ("mass", (), ("f4", "f8")),
)
MARKER = 4  # bytes in a record's length


def recognises(head: bytes) -> bool:
    if head[MARKER : 2 * MARKER] == b"HEAD":
        raise InputError("this is GADGET format 2, which pnbody does not read. Save it as format 1 or HDF5.")
    return head[:MARKER] in (HEADER_BYTES.to_bytes(MARKER, "little"), HEADER_BYTES.to_bytes(MARKER, "big"))


def read(world: World, path: Path) -> Contents:
    records = _Records(path)
    header = _header(records)
    header.check()
    return Contents(
        bodies=header.read_share(world, _columns(records, header)),
        time=header.time,
        units=SYSTEMS["galactic"],
        units_declared=False,
        has_softening=False,
        components=header.components,
        format=NAME,
    )


class _Records:
    """A file's records in turn, mapped and not yet read."""

    def __init__(self, path: Path) -> None:
        self._rest = np.asarray(np.memmap(path, mode="r"))
        self.order: Literal["<", ">"] = "<" if self._rest[:MARKER].view("<u4")[0] == HEADER_BYTES else ">"

    def take(self, name: str, count: int, *dtypes: str) -> np.ndarray:
        """The next record, as `count` values of the dtype that fits its length."""
        length = self._length(name, 0)
        for dtype in dtypes:
            size = count * np.dtype(dtype).itemsize
            if size % 2**32 == length == self._length(name, MARKER + size):  # lengths wrap at 4 GiB
                record, self._rest = self._rest[MARKER : MARKER + size], self._rest[2 * MARKER + size :]
                return record.view(self.order + dtype)
        raise damaged(f"the {name} block has the wrong length")

    def _length(self, name: str, offset: int) -> int:
        if offset + MARKER > len(self._rest):
            raise damaged(f"it ends before its {name} block does")
        return int(self._rest[offset : offset + MARKER].view(self.order + "u4")[0])


def _header(records: _Records) -> Header:
    stored = np.frombuffer(records.take("header", HEADER_BYTES, "u1"), HEADER.newbyteorder(records.order), 1)
    return Header(**{field.name: stored[field.name][0].tolist() for field in fields(Header)})


def _columns(records: _Records, header: Header) -> dict[int, Columns]:
    """The blocks that gravity needs, split by type. Those of the gas come after them."""
    columns: dict[int, Columns] = {kind: {} for kind in header.types}
    for name, row, dtypes in BLOCKS:
        types = [kind for kind in header.types if name != "mass" or header.masses[kind] == 0]
        if types:
            ends = np.cumsum([header.counts[kind] for kind in types])
            block = records.take(name, int(ends[-1]) * prod(row), *dtypes).reshape(-1, *row)
            for kind, part in zip(types, np.split(block, ends[:-1]), strict=True):
                columns[kind][name] = part
    return columns
