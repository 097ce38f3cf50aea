"""A table's column of radii. That heading often means something else, such as a distance from the centre.

So the column is held as text, and a fault in it matters only to a run with `collisions`.
"""

import numpy as np

from pnbody.core.errors import InputError
from pnbody.core.quantities import EXAMPLES
from pnbody.core.units import Units
from pnbody.io.table_columns import DIMENSIONS, NO_UNIT, Table, as_number
from pnbody.io.table_text import MARK


def read(table: Table, units: Units | None, factors: dict[str, float]) -> np.ndarray:
    """In the table's `units`, to which the `factors` take its other columns."""
    first, *others = (column for column in table.columns if column.role == "radius")
    if others:
        both = f'"{first.heading}" and "{others[0].heading}"'
        raise InputError(f"the columns {both} both give radius. Remove or rename one.")
    cells = table.values["radius"]
    radii = np.array(list(map(as_number, cells)), float)
    if (is_bad := ~(np.isfinite(radii) & (radii >= 0))).any():
        table.refuse(int(is_bad.argmax()), "radius", "is not a plain number of 0 or more. Give 0 for a point")
    _check_marks(table)
    return radii * _factor(table, units, factors)


def _check_marks(table: Table) -> None:
    """6,371 is a decimal only where other numbers have decimal commas, and 6.371 then is none."""
    cells = table.values["radius"].tolist()
    beside = [table.cell(0, place)[1] for role, place in table.places.items() if role in DIMENSIONS]
    if "," not in "".join(cells + beside):
        return
    marks = {mark.lastgroup for mark in map(MARK.match, cells + beside) if mark}
    if "point" in marks or not ("comma" in marks or "," in "".join(beside)):
        body = next((at for at, cell in enumerate(cells) if "," in cell or "." in cell), 0)
        table.refuse(
            body, "radius", "may have a decimal mark or one for thousands. Use one mark, for decimals"
        )


def _factor(table: Table, units: Units | None, factors: dict[str, float]) -> float:
    column = table.columns[table.places["radius"]]
    place = f'the column "{column.heading}"'
    if column.unit.lower() in NO_UNIT:
        alike = {factor for role, factor in factors.items() if DIMENSIONS[role] == "length"} or {1.0}
        if len(alike) > 1:
            raise InputError(f"{place} has no unit, and the other lengths differ. Add it in brackets.")
        return alike.pop()
    if not (unit := column.measure()):
        cause = f'in {place}, "{column.unit}" is not a unit of length that pnbody knows'
        raise InputError(f"{cause}. Use {EXAMPLES['length']}.")
    if not (units and factors):
        raise InputError(f"{place} has a unit, but the others have none. Give units to all, or to none.")
    return unit.within(units)
