"""TIPSY: a header, then a record of float32 values for each body of gas, dark matter and stars, in turn.

The standard form is big-endian. Bonsai's is little-endian, and has ids where the others have potentials.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pnbody.formats.contents import Universe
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
# No header says that a file is cosmological. Its time is then a scale factor, and its box is from −½ to ½.
LATEST, BOX_MARGIN, CORNER, BOX_SAMPLE = 1.001, 0.02, 0.35, 10_000

# TIPSY has G = 1 and no units. So pnbody stores G times each mass, and marks the padding with the name of its
# units and whether they were declared or assumed.
MARKS = {
    (name, declared): int.from_bytes((b"PN" if declared else b"pn") + name[:2].encode())
    for name, units in SYSTEMS.items()
    for declared in (False, True)
    if units.length
}


@dataclass(frozen=True)
class _Masses:
    """A column of G m that stays on disk until it is sliced."""

    stored: np.ndarray
    G: float

    def __getitem__(self, rows: Any) -> Any:
        return self.stored[rows].astype(np.float64) / self.G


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
    marked = (key for key, mark in MARKS.items() if order == ">" and mark == raw["padding"])
    name, declared = next(marked, ("nbody", False))
    units, time = SYSTEMS[name], float(raw["time"])
    header = Header(f"{NAME} ({form})", by_type, by_type, [], time, units=units, units_declared=declared)
    if name == "nbody" and 0 < time <= LATEST and _fills_unit_box(records):
        header = replace(header, universe=Universe(redshift=max(1 / time - 1, 0), box=1.0))
    for of_type in columns.values():
        of_type["mass"] = _Masses(of_type["mass"], units.G)
    yield Stored(header, columns)


def _fills_unit_box(records: dict[int, np.ndarray]) -> bool:
    """To its corners, which no sphere does. A sample of the bodies tells."""
    samples = [rows["position"][:: 1 + len(rows) // BOX_SAMPLE] for rows in records.values()]
    position = np.concatenate([np.zeros((1, 3)), *samples])
    faces = np.abs([position.min(axis=0), position.max(axis=0)])
    return bool((abs(faces - 0.5) < BOX_MARGIN).all() and (abs(position) > CORNER).all(axis=1).any())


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
