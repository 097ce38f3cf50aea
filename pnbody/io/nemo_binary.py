"""NEMO's binary snapshots, which gyrfalcON and ZENO write too.

A file is a sequence of items. Each has a magic number that gives the byte order, a type, a tag, and if it is
an array its shape. An item of type "(" opens a set of items, which one of type ")" closes.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pnbody.core.errors import InputError
from pnbody.core.units import SYSTEMS
from pnbody.io.gadget_header import Changed, Columns, Header, Stored, damaged

NAME = "NEMO binary"

# The byte order that each stands for, and whether the item is an array.
MAGIC = {
    b"\x92\x09": ("<", False),
    b"\x92\x0b": ("<", True),
    b"\x09\x92": (">", False),
    b"\x0b\x92": (">", True),
}
DTYPES = {"a": "u1", "b": "u1", "c": "S1", "s": "i2", "i": "i4", "l": "i8", "h": "f2", "f": "f4", "d": "f8"}
OPENING = re.compile(rb"\)\0|([abcsilhfd(])\0([^\0]{0,64})\0")  # an item's type and tag
OPENING_BYTES = 68
MOST_AXES, DEEPEST = 8, 8  # NEMO's limits
CARTESIAN = 1  # in the third byte of CoordSystem
NUMBER = r"(\d*\.?\d+(?:[eE][-+]?\d+)?)"

Items = dict[str, Any]  # arrays and sets, by their tags


def recognises(head: bytes) -> bool:
    return head[:2] in MAGIC and OPENING.match(head, 2) is not None


@contextmanager
def stored(path: Path) -> Iterator[Stored]:
    """Of several snapshots the first is read, as NEMO's own integrators do: later ones may have no masses."""
    first, snapshots, history = None, 0, ""
    for tag, item in _Reader(path).items():
        if tag == "SnapShot" and isinstance(item, dict) and isinstance(item.get("Particles"), dict):
            first, snapshots = first or item, snapshots + 1
        elif tag == "History" and isinstance(item, np.ndarray) and not first:
            history += item.tobytes().decode("latin-1") + "\n"
    if first is None:
        raise InputError(
            "this NEMO file has no SnapShot with Particles: it holds other data, or was cut short. "
            "Name a file of bodies."
        )
    parameters = first.get("Parameters", {})
    count = _single(parameters, "Nobj" if "Nobj" in parameters else "NBody", None)  # the second is ZENO's
    if not isinstance(count, int):
        raise InputError("its snapshot has no Nobj, the count of its bodies. Write it with NEMO again.")
    columns = _columns(first["Particles"], count)
    counts, time = [0, count], float(_single(parameters, "Time", 0))
    header = Header(NAME, counts, counts, [], time, units=SYSTEMS["nbody"], ids_may_repeat="id" in columns)
    if snapshots > 1:
        note = f"It holds {snapshots:,} snapshots, of which this is the first. NEMO's snaptrim picks another."
        header.notes += (note,)
    _heed_history(header, history, "softening" in columns)
    yield Stored(header, {1: columns})


def _in_space(vectors: np.ndarray) -> np.ndarray:
    """NEMO can be built for a plane."""
    return np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1])))


def _heed_history(header: Header, history: str, has_softening: bool) -> None:
    """A snapshot has no place for its run's G and softening, but keeps the commands that made it."""
    constants, lengths = (re.findall(rf"\s{key}={NUMBER}", history) for key in ("Grav", "eps"))
    if constants and float(constants[-1]) != 1:
        header.doubts["units"] = f"its history has Grav={constants[-1]}, and not NEMO's usual 1"
    if lengths and not has_softening:
        note = f"Its history has eps={lengths[-1]}. To soften this run alike, give --softening {lengths[-1]}."
        header.notes += (note,)


def _columns(particles: Items, count: int) -> Columns:
    system = _single(particles, "CoordSystem", CARTESIAN << 16)
    if not isinstance(system, int) or system >> 16 != CARTESIAN:
        raise InputError("its coordinates are not Cartesian. Convert them with NEMO first.")

    def array(tag: str, *rows: tuple[int, ...], kinds: str = "f") -> np.ndarray:
        if not isinstance(found := particles.get(tag), np.ndarray) or found.dtype.kind not in kinds:
            mend = "NEMO's snapmass adds them" if tag == "Mass" else "Have NEMO write it"
            raise InputError(f"its first snapshot has no array {tag}. {mend}.")
        if found.shape not in [(count, *row) for row in rows]:
            raise damaged(f"its {tag} has the shape {found.shape}, for {count:,} bodies")
        return found

    if "PhaseSpace" in particles:
        position, velocity = array("PhaseSpace", (2, 3), (2, 2)).swapaxes(0, 1)
    else:
        position, velocity = (array(tag, (3,), (2,)) for tag in ("Position", "Velocity"))
    columns: Columns = {"position": Changed(position, _in_space), "velocity": Changed(velocity, _in_space)}
    columns["mass"] = array("Mass", ())
    if "Eps" in particles:
        columns["softening"] = array("Eps", ())
    if "Key" in particles:
        columns["id"] = array("Key", (), kinds="i")
    return columns


def _single(items: Items | np.ndarray, tag: str, otherwise: float | None) -> Any:
    found = items.get(tag) if isinstance(items, dict) else None
    if isinstance(found, np.ndarray) and found.size == 1 and found.dtype.kind in "if":
        return found.item()
    return otherwise


class _Reader:
    """A file's items, mapped and not yet read."""

    def __init__(self, path: Path) -> None:
        self._bytes, self._at = np.asarray(np.memmap(path, mode="r")), 0

    def items(self, depth: int = 0) -> Iterator[tuple[str, Items | np.ndarray]]:
        """Those of the file, or of the set that has just been opened."""
        while depth or self._at < len(self._bytes):
            start, magic = self._at, self._take(2).tobytes()
            opening = OPENING.match(self._bytes[self._at :][:OPENING_BYTES].tobytes())
            if magic not in MAGIC or not opening or depth > DEEPEST or not (depth or opening[1]):
                raise damaged(f"no whole item starts at its byte {start:,}")
            self._at += opening.end()
            if not opening[1]:
                return
            kind, tag = opening[1].decode(), opening[2].decode("latin-1")
            yield tag, dict(self.items(depth + 1)) if kind == "(" else self._array(kind, *MAGIC[magic])

    def _array(self, kind: str, order: str, has_shape: bool) -> np.ndarray:
        shape: list[int] = []
        while has_shape and (length := int(self._take(4).view(order + "u4")[0])):
            shape.append(length)
            if len(shape) > MOST_AXES:
                raise damaged("an array has too many axes")
        dtype = np.dtype(order + DTYPES[kind])
        return self._take(prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    def _take(self, count: int) -> np.ndarray:
        start, self._at = self._at, self._at + count
        if self._at > len(self._bytes):
            raise damaged("it ends inside an item")
        return self._bytes[start : self._at]
