"""Tables that give orbital elements in place of positions: their headings, and their bodies' states."""

import math
import re
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.elements import Elements
from pnbody.core.errors import InputError
from pnbody.core.orbits import ANGLES, has_orbit, hosts_named, set_on_orbits

if TYPE_CHECKING:
    from pnbody.io.table_columns import Column, Table

SPELLINGS = {"a": "a", "semimajoraxis": "a", "e": "e", "ecc": "e", "eccentricity": "e", "around": "around"}
SPELLINGS |= {name.replace("_", ""): name for name in ANGLES} | {"meananomaly": "anomaly"}
SPELLINGS |= dict.fromkeys(("pericentre", "pericenter", "q"), "pericentre")
REBOUND = dict(zip(("inc", "Omega", "omega", "M"), ANGLES, strict=True))  # in radians, and their case counts
DEGREES = dict.fromkeys(("deg", "degree", "degrees", "°"), 1.0)
DEGREES |= dict.fromkeys(("rad", "radian", "radians"), math.degrees(1))
MOST_RADIANS = 6.284  # a whole turn, rounded up: more is probably in degrees


def with_elements(columns: list["Column"]) -> list["Column"]:
    """The columns with the roles of elements, if they give an orbit's size and no position."""
    if {"x", "y"} & {column.role for column in columns}:
        return columns
    names = [_name_and_unit(column)[0] for column in columns]
    masses = sum(column.role == "mass" for column in columns)
    found = []
    for column, name in zip(columns, names, strict=True):
        role = REBOUND.get(name) or SPELLINGS.get(re.sub(r"[\s_.-]", "", name.lower()))
        unit = _name_and_unit(column)[1]
        is_an_angle = unit.lower() in DEGREES if unit else masses > 1 or len(REBOUND.keys() & names) > 1
        is_element = role and (name != "M" or is_an_angle)  # or else M is the mass
        found.append(column._replace(role=role, unit=unit) if is_element else column)
    roles = {column.role for column in found}  # a title may have the word "a", but then hardly an "e"
    has_orbits = {"a", "pericentre"} & roles and ("e" in roles or None not in roles)
    return found if has_orbits and roles & {"mass", *ANGLES} else columns  # a, b, c, d, e is the alphabet


def _name_and_unit(column: "Column") -> tuple[str, str]:
    """Of a heading such as a (AU), a_AU or inc in deg."""
    name = re.split(r"[(\[]", column.heading)[0].strip()
    suffixed = re.fullmatch(
        r"(.+?)(?: in |[ _/])(deg(?:rees)?|rad(?:ians)?|au|k?m|pc)", name[:80], re.IGNORECASE
    )
    return (suffixed[1], suffixed[2]) if suffixed else (name, column.unit)


def set_from_table(table: "Table", found: dict[str, np.ndarray], bodies: Bodies, G: float) -> list[str]:
    """Put the bodies on their orbits, about the one that has none. Return the notes on how they were read."""

    def refuse(body: int, cause: str) -> NoReturn:
        raise InputError(f"row {table.cell(body, 0)[0]}: {cause}.")

    given = {name: found[name] for name in Elements._fields if name in found}
    if len(centres := np.flatnonzero(~has_orbit(given))) > 1:
        first = table.cell(int(centres[0]), 0)[0]
        refuse(
            int(centres[1]),
            f"neither it nor row {first} has an a or a pericentre. Give one to all but the centre",
        )
    if not len(centres):
        raise InputError(
            "every row has an orbit. Add a row for the central body, with its mass and an a of 0."
        )
    in_radians = _to_degrees(table, given)
    hosts = np.full(len(bodies), -1)
    if "around" in table.values:
        names = table.values.get("name", table.values.get("id", bodies.id))
        hosts = hosts_named(_labels(table.values["around"]), _labels(names), refuse)
    set_on_orbits(bodies, given, hosts, G, refuse)
    about = "the bodies named, or the heaviest" if "around" in table.values else "the heaviest body"
    radians = f", with {', '.join(in_radians)} in radians" * bool(in_radians)
    return [f"These are orbital elements about {about}{radians}."]


def _labels(cells: np.ndarray) -> list[str]:
    """A frame makes floats of a column of ids that has a gap."""
    return [re.sub(r"^(nan|None|<NA>|-+)$|(?<=\d)\.0$", "", str(cell).strip()) for cell in cells]


def _to_degrees(table: "Table", given: dict[str, np.ndarray]) -> list[str]:
    """In place. Return the headings that were taken for radians, as REBOUND has them."""
    angles = {role: table.columns[place] for role, place in table.places.items() if role in ANGLES}
    bare = {role: column.heading for role, column in angles.items() if not column.unit}
    in_radians = {
        role: heading for role, heading in bare.items() if _name_and_unit(angles[role])[0] in REBOUND
    }
    mend = "Give each angle its unit, as in inc (deg) or inc (rad)"
    for role, column in angles.items():
        if column.unit and column.unit.lower() not in DEGREES:
            raise InputError(
                f'in the column "{column.heading}", "{column.unit}" is no unit of angle. {mend}.'
            )
        if role in in_radians and len(in_radians) < len(angles):
            raise InputError(f'the column "{column.heading}" may be in degrees or in radians. {mend}.')
        is_large = (abs(given[role]) > MOST_RADIANS) & (role != "anomaly" or given.get("e", 0) < 1)
        if role in in_radians and is_large.any():
            table.refuse(int(is_large.argmax()), role, f"is over a turn in REBOUND's radians. {mend}")
        given[role] = given[role] * DEGREES[column.unit.lower() or ("rad" if role in in_radians else "deg")]
    return list(in_radians.values())
