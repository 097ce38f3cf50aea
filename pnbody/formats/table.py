"""Reading text tables and CSV, with a row for each body. Every rank reads all rows, and keeps its share."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.formats import table_layout
from pnbody.formats.contents import Contents, Universe
from pnbody.formats.table_cells import Cells
from pnbody.formats.table_columns import (
    MEND,
    POSITION,
    UNIVERSE,
    VELOCITY,
    declared_units,
)
from pnbody.formats.table_layout import UTF_16, Layout, as_number
from pnbody.parallel.world import World
from pnbody.quantities import Unit
from pnbody.units import SYSTEMS, Units

NAME = "text table"
BATCH = 4096  # rows that are held as text at once
TELLING = 20  # rows: so many do not all move upwards, or have the masses 1, 2, 3, …, by chance


def recognises(head: bytes) -> bool:
    controls = sum(byte < 32 for byte in head.translate(None, b"\t\n\r"))
    return head.startswith(UTF_16) or controls <= len(head) / 40  # random bytes have 4 times as many


def read(world: World, path: Path, columns: str | None = None) -> Contents:
    layout = table_layout.find(path, columns)
    cells, count = Cells(layout), sum(1 for _ in layout.rows())
    _check_count(layout, count)
    share, rows, kept = world.share(count), layout.rows(), []
    for first in range(0, count, BATCH):
        batch = cells.convert(*zip(*islice(rows, BATCH), strict=True))
        if layout.is_guessed and not first:
            _check_guess(layout, batch)
        own = slice(max(share.start - first, 0), max(share.stop - first, 0))
        kept.append({role: values[own].copy() for role, values in batch.items()})
    cells.finish()
    found = {role: np.concatenate([part[role] for part in kept]) for role in cells.places if role in kept[0]}

    units, factors = declared_units(layout.columns, _G(cells))
    for role, factor in factors.items():
        found[role] *= factor
    zeros = np.zeros(len(share))
    bodies = Bodies.of(
        np.column_stack([found.get(role, zeros) for role in POSITION]),
        velocity=np.column_stack([found.get(role, zeros) for role in VELOCITY]),
        mass=found["mass"],
        id=found.get("id", 1 + np.arange(share.start, share.stop)),
        type=found.get("type", 1),
        component=found.get("name", 0),
        softening=found.get("softening", 0),
    )
    time = _time(cells, units)
    notes = _notes(cells, units if any(factor != 1 for factor in factors.values()) else None, time)
    return Contents(
        bodies,
        time or 0.0,
        units or SYSTEMS["nbody"],
        units_declared=units is not None,
        has_softening="softening" in found,
        components=list(cells.names) if "name" in found else ["bodies"],
        format=NAME,
        notes=tuple(notes),
        universe=_universe(cells),
    )


def _check_count(layout: Layout, count: int) -> None:
    """A lone number on top is the count of bodies, or else what is left of a row."""
    lone = [(row, text) for row, text in layout.titles if as_number(text) is not None]
    if lone and layout.is_guessed and all(as_number(text) != count for _, text in lone):
        raise InputError(
            f"row {lone[0][0]} has just the number {lone[0][1]}, which is not the count of the {count:,} "
            "rows below. Complete the table, or start that row with #."
        )


def _check_guess(layout: Layout, batch: dict[str, np.ndarray]) -> None:
    mass, last = batch["mass"], batch["vz"]
    is_telling = len(mass) >= TELLING
    if is_telling and (np.diff(mass) == 1).all():
        cause = "the masses would count up like ids"
    elif np.ptp(mass) and last.min() > 0 and (is_telling or not np.ptp(last)):
        cause = "the last column, which is always above 0, looks more like a mass than like vz"
    else:
        return
    reading = " ".join(column.heading for column in layout.columns)
    raise InputError(f"with no header, its columns would be {reading}, but {cause}. {MEND}")


def _G(cells: Cells) -> float | None:
    if "G" not in cells.constants:
        return None
    row, cell = cells.constants["G"]
    if not 0 < (G := as_number(cell) or 0) < math.inf:
        cells.refuse(row, "G", cell, "is not a number above 0. Correct it")
    return G


def _universe(cells: Cells) -> Universe | None:
    found = {}
    for role, name in zip(UNIVERSE, Universe._fields, strict=True):
        if role in cells.constants:
            row, cell = cells.constants[role]
            if (number := as_number(cell)) is None or not math.isfinite(number):
                cells.refuse(row, role, cell, "is not a number. Correct it")
            found[name] = number
    return Universe(**found) if found else None


def _time(cells: Cells, units: Units | None) -> float | None:
    """None where there is no time, or it is a date."""
    if "time" not in cells.constants or (time := as_number(cells.constants["time"][1])) is None:
        return None
    if not (name := cells.layout.columns[cells.places["time"]].unit):
        return time
    unit = Unit.named(name, "time")
    return time * unit.within(units) if unit and units and units.length else None


def _notes(cells: Cells, converted_to: Units | None, time: float | None) -> Iterator[str]:
    layout, places = cells.layout, cells.places
    used = {
        place: role for role, place in places.items() if role != "date" and (role, time) != ("time", None)
    }
    reading = " ".join(used[place] for place in sorted(used))
    if layout.is_guessed:
        yield f"With no header, the columns were read as {reading}; --columns says otherwise."
    else:
        unused = [each.heading for at, each in enumerate(layout.columns) if at not in used and each.heading]
        yield f"The columns were read as {reading}{'; not used: ' * bool(unused)}{', '.join(unused)}."
    if layout.titles:
        yield f"Row {', '.join(str(row) for row, _ in layout.titles[:10])}: passed over as a title."
    if "z" not in places:
        yield "There is no z, so the bodies lie in a plane."
    if "vx" not in places:
        yield "There are no velocities, so the bodies start at rest."
    if converted_to:
        yield f"The header's units were converted to {converted_to.name} units."
