"""TIPSY: a header, then a record of float32 values for each body of gas, dark matter and stars, in turn.

The standard form is big-endian. Bonsai's is little-endian, and has ids where the others have potentials.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from pnbody.formats.gadget_header import TYPES, Columns, Header, Stored, damaged
from pnbody.units import SYSTEMS

NAME = "TIPSY"

HEADER = np.dtype([("time", "f8"), ("count", "u4"), ("axes", "u4"), ("counts", "u4", 3), ("padding", "u4")])
UNPADDED = HEADER.itemsize - 4  # bytes in the header of a native file from a 32-bit machine
_MOTION = [("mass", "f4"), ("position", "f4", 3), ("velocity", "f4", 3)]
_ENDING = [("softening", "f4"), ("potential", "f4")]
RECORDS = {  # by the type that GADGET gives to each family
    0: np.dtype(
        [*_MOTION, ("density", "f4"), ("temperature", "f4"), _ENDING[0], ("metals", "f4"), _ENDING[1]]
    ),
    1: np.dtype([*_MOTION, *_ENDING]),
    4: np.dtype([*_MOTION, ("metals", "f4"), ("formed", "f4"), *_ENDING]),
}
BONSAI_WIDE = 2  # in the padding, it says that a 64-bit id takes the place of softening and potential
LARGEST_ID = 1 << 29  # read as a float32 it is 1e-19, which is no potential


def recognises(head: bytes) -> bool:
    return head[12:16] in (b"\0\0\0\3", b"\3\0\0\0")


@contextmanager
def stored(path: Path) -> Iterator[Stored]:
    content = np.asarray(np.memmap(path, mode="r"))
    if len(content) < HEADER.itemsize:
        raise damaged("it ends before its header does")
    order: Literal["<", ">"] = "<" if content[12] else ">"
    (raw,) = content[: HEADER.itemsize].view(HEADER.newbyteorder(order))
    counts = dict(zip(RECORDS, raw["counts"].tolist(), strict=True))
    if sum(counts.values()) != raw["count"]:
        raise damaged("the counts in its header do not add up")
    size = sum(count * RECORDS[kind].itemsize for kind, count in counts.items())
    # With no padding, the first mass is in its place. A padded file that lost four bytes has none there.
    may_be_unpadded = order == "<" and LARGEST_ID < raw["padding"] < 1 << 31
    start = UNPADDED if may_be_unpadded and len(content) == UNPADDED + size else HEADER.itemsize
    if len(content) != start + size:
        raise damaged(f"it has {len(content):,} bytes, where its header gives {start + size:,}")

    records = {}
    for kind, count in counts.items():
        end = start + count * RECORDS[kind].itemsize
        if count:
            records[kind] = content[start:end].view(RECORDS[kind].newbyteorder(order))
        start = end
    form, columns = _columns(records, order, raw["padding"] == BONSAI_WIDE)
    by_type = [counts.get(kind, 0) for kind in range(TYPES)]
    header = Header(f"{NAME} ({form})", by_type, by_type, [], float(raw["time"]), units=SYSTEMS["nbody"])
    yield Stored(header, columns)


def _columns(records: dict[int, np.ndarray], order: str, is_wide: bool) -> tuple[str, dict[int, Columns]]:
    names = ("mass", "position", "velocity", "softening")
    columns = {kind: {name: rows[name] for name in names} for kind, rows in records.items()}
    if order == ">":
        return "standard", columns
    if is_wide:
        for kind, rows in records.items():
            del columns[kind]["softening"]
            columns[kind]["id"] = rows.getfield(np.dtype("<u8"), rows.itemsize - 8)
        return "Bonsai", columns
    ids = {kind: rows["potential"].view("<u4") for kind, rows in records.items()}
    sample = [number for column in ids.values() for number in column[:1000].tolist()]
    if not 0 < max(sample, default=0) < LARGEST_ID or len(set(sample)) < len(sample):
        return "native", columns
    return "Bonsai", {kind: stored | {"id": ids[kind]} for kind, stored in columns.items()}
