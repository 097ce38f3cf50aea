"""NEMO's text snapshots, which its `stoa` writes and its `atos` reads. One rank parses for all.

First come the count of bodies, the count of dimensions and the time. Blocks of masses, of positions and of
velocities follow, each with a line for a body.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError
from pnbody.core.units import SYSTEMS
from pnbody.io.checks import NO_BODIES, unreadable
from pnbody.io.contents import Contents
from pnbody.parallel.world import World

NAME = "NEMO text"

_REAL = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
_END = r"[ \t]*\r?\n\s*"
# The header's numbers each have a line. If they share one, as in PeTar's start, a lone mass must follow.
HEADER = re.compile(rf"\s*\d+(?:{_END}[23]{_END}{_REAL}|[ \t]+[23][ \t]+{_REAL}{_END}{_REAL}){_END}".encode())
COLUMNS = 7  # the mass, the position and the velocity


def recognises(head: bytes) -> bool:
    return HEADER.match(head) is not None


def read(world: World, path: Path) -> Contents:
    """Collective."""
    with world.together():
        rows, time, notes = _parsed(path) if world.is_root else (np.zeros((0, COLUMNS)), 0.0, ())
    count, time, notes = world.broadcast((len(rows), time, notes))
    share = world.share(count)
    sending = np.array(world.collect(len(share))) * world.is_root
    rows = world.exchange(rows, sending, world.transpose(sending))
    ids = 1 + np.arange(share.start, share.stop)
    bodies = Bodies.of(rows[:, 1:4], velocity=rows[:, 4:], mass=rows[:, 0], id=ids)
    return Contents(bodies, time, SYSTEMS["nbody"], False, False, ["type 1"], NAME, notes)


class _Lines:
    """Those that are not blank. `number` is that of the last one given, as an editor counts."""

    def __init__(self, file: Iterator[str]) -> None:
        self._numbered, self.number = enumerate(file, 1), 0

    def __iter__(self) -> Iterator[str]:
        for self.number, line in self._numbered:  # noqa: B020
            if not line.isspace():
                yield line.lower().replace("d", "e")  # Fortran's exponent


def _parsed(path: Path) -> tuple[np.ndarray, float, tuple[str, ...]]:
    """The first snapshot's rows, its time, and notes."""
    try:
        with path.open(encoding="latin-1") as file:
            lines, header = _Lines(file), list[str]()
            while len(header) < 3:
                header += next(iter(lines)).split()
            count, axes, time = int(header[0]), int(header[1]), float(header[2])
            if not count:
                raise InputError(NO_BODIES)
            masses = _block(lines, "masses", count, 1)
            rows = np.zeros((count, COLUMNS))
            rows[:, :1] = masses
            rows[:, 1 : 1 + axes] = _block(lines, "positions", count, axes)
            rows[:, 4 : 4 + axes] = _block(lines, "velocities", count, axes)
            last, has_more = lines.number, any(lines)
    except OSError as error:
        raise unreadable(error) from error
    note = f"What follows row {last:,}, such as potentials or later snapshots, is not used."
    return rows, time, (note,) * has_more


def _block(lines: _Lines, name: str, count: int, width: int) -> np.ndarray:
    given = islice(lines, min(count, 2**62))
    dtype = np.dtype([("row", "f8", (width,))])  # which has numpy check each line's length
    block = np.zeros(0)
    try:
        if first := next(given, None):
            block = np.loadtxt(chain([first], given), dtype, comments=None, ndmin=1)["row"]
    except ValueError:
        wanted = "one number" if width == 1 else f"{width} numbers"
        raise InputError(
            f"row {lines.number:,} is among the {name} of this NEMO snapshot's {count:,} bodies, and should "
            f"hold {wanted}. Correct that row or the count, or write it with `stoa options=mass,phase`."
        ) from None
    if len(block) < count:
        raise InputError(
            f"this NEMO snapshot counts {count:,} bodies, but ends after the {name} of {len(block):,}. "
            "Correct the count, or copy the file again if it was cut short."
        )
    return block
