"""What a table's headings mean: the role of each column, and the units that they declare."""

import re
import unicodedata
from typing import NamedTuple

from pnbody.errors import InputError
from pnbody.formats.contents import Universe
from pnbody.quantities import EXAMPLES, Unit
from pnbody.units import AU, PARSEC, SYSTEMS, Units

POSITION, VELOCITY = ("x", "y", "z"), ("vx", "vy", "vz")
UNIVERSE = tuple(f"universe_{name}" for name in Universe._fields)
SPELLINGS = {
    "mass": "m mass masses",
    **{x: f"{x} {x}0 r{x} pos{x} {x}pos position{x} {x}position" for x in POSITION},
    **{f"v{x}": f"v{x} v{x}0 vel{x} {x}vel velocity{x} {x}velocity {x}dot" for x in POSITION},
    "softening": "softening eps epsilon",
    "id": "id ids particleid particleids bodyid",
    "type": "type",
    "name": "name component body object",
    "time": "t time",
    "date": "date epoch jd mjd jdtdb",
    "G": "gravitationalconstant",
    **{role: role.replace("_", "") for role in UNIVERSE},
}
ROLES = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings.split()}
DIMENSIONS = {"mass": "mass", **dict.fromkeys((*POSITION, "softening"), "length")} | dict.fromkeys(
    VELOCITY, "velocity"
)
NO_UNIT = ("", "-", "1", "nbody", "n-body", "code", "code units")
MEND = "Name the columns in a header, or with --columns, as in --columns m,x,y,z,vx,vy,vz"


class Column(NamedTuple):
    heading: str
    role: str | None  # None for one that is passed over
    unit: str = ""

    @classmethod
    def headed(cls, heading: str) -> "Column":
        """From a heading such as x, "X (AU)", "v_x [km/s]" or mass_kg."""
        heading = printable(unicodedata.normalize("NFKC", heading))
        if bracketed := re.fullmatch(r"([^(\[]*)[(\[](.*)[)\]]", heading):
            return cls(heading, _role(bracketed[1]), bracketed[2].strip())
        for gap in re.finditer(r" in |[ _/]+", heading[:80]):
            role, unit = _role(heading[: gap.start()]), heading[gap.end() :]
            if role in DIMENSIONS and Unit.named(unit, DIMENSIONS[role]):
                return cls(heading, role, unit)
        return cls(heading, _role(heading))


def printable(text: str) -> str:
    """On one line, and with nothing that would steer a terminal."""
    return " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", text).split())


def _role(name: str) -> str | None:
    return ROLES.get(re.sub(r"[\s_.-]", "", name.lower()))


def by_role(columns: list[Column]) -> dict[str, int]:
    """The place of each column that is read."""
    places: dict[str, int] = {}
    for place, column in enumerate(columns):
        if column.role and places.setdefault(column.role, place) != place and column.role in DIMENSIONS:
            raise InputError(
                f'the columns "{columns[places[column.role]].heading}" and "{column.heading}" both give '
                f"{column.role}. Remove or rename one."
            )
    needed = ["mass", "x", "y"]
    # Bodies are at rest only if no column could be a velocity under a name that is not known here.
    if places.keys() & VELOCITY or any(column.heading and not column.role for column in columns):
        needed += ["vx", "vy", *(["z", "vz"] if places.keys() & {"z", "vz"} else [])]
    if missing := [role for role in needed if role not in places]:
        headings = ", ".join(column.heading for column in columns)
        raise InputError(f"no column gives {missing[0]}, among {headings[:300]}. {MEND}")
    return places


def declared_units(columns: list[Column], G: float | None) -> tuple[Units | None, dict[str, float]]:
    """The system that suits the headings' units, and the factor that takes each column to it."""
    measured = {column.role: column for column in columns if column.role in DIMENSIONS}
    own = {role: _unit(column) for role, column in measured.items() if column.unit.lower() not in NO_UNIT}
    if not own:
        return (SYSTEMS["nbody"].with_G(G) if G else None), {}
    for role in [role for role in measured if role not in own]:
        alike = {unit for unit in own.values() if unit.dimension == DIMENSIONS[role]}
        if len(alike) != 1:
            raise InputError(
                f'the column "{measured[role].heading}" has no unit, but others have. '
                f"Add it in brackets: {EXAMPLES[DIMENSIONS[role]]}."
            )
        own[role] = alike.pop()
    length = own["x"].size
    sizes = {"galactic": 1e3 * PARSEC, "cluster": AU * 1e4, "solar": AU / 1e3, "si": 0}  # the least of each
    units = SYSTEMS[next(name for name, least in sizes.items() if length >= least)]
    if G and "vx" in own:  # a system of its own, as `write_csv` gives it
        mass = own["mass"]
        units = Units.from_cgs(length, mass.size, own["vx"].size).with_G(G)
        if not units.length:
            raise InputError(f"its gravitational constant, {G:g}, contradicts its units. Remove that column.")
        scales = {"length": length, "mass": mass.size, "velocity": own["vx"].size}
        return units, {role: unit.size / scales[unit.dimension] for role, unit in own.items()}
    return units, {role: unit.within(units) for role, unit in own.items()}


def _unit(column: Column) -> Unit:
    dimension = DIMENSIONS[str(column.role)]
    if unit := Unit.named(column.unit, dimension):
        return unit
    raise InputError(
        f'in the column "{column.heading}", "{column.unit}" is not a unit of {dimension} that pnbody knows. '
        f"Use {EXAMPLES[dimension]}; or remove all the units, and give --G."
    )
