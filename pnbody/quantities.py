"""Numbers with a unit, such as 100pc, and what they come to in a run's units. Light enough for `--help`."""

import math
import re
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeVar

from pnbody.errors import InputError
from pnbody.keys import Reader, number, vector
from pnbody.units import AU, CODATA_G, GIGAYEAR, PARSEC, SOLAR_MASS, YEAR, Units, ratio

Keys = TypeVar("Keys", bound=Any)  # a dataclass of keys

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TIME_DIGITS = 11  # so few that 2Gyr is exactly 40 times 50Myr in any units, and no sliver of a step is left
SUN = 1.32712440018e26 / CODATA_G  # in g. Only the products GM of the Sun and planets are known well.

# In cgs, under each spelling. Case does not matter, so there is no prefix for milli.
SIZES = {
    "length": {
        "cm": 1.0,
        "m meter metre": 1e2,
        "km": 1e5,
        "rsun": 6.957e10,
        "au": AU,
        "ly lyr": 2.99792458e10 * YEAR,
        "pc parsec": PARSEC,
        "kpc": 1e3 * PARSEC,
        "mpc": 1e6 * PARSEC,
    },
    "mass": {
        "g": 1.0,
        "kg": 1e3,
        "mearth earthmass earthmasses": 3.986004e20 / CODATA_G,  # IAU 2015
        "mjup mjupiter": 1.2668653e23 / CODATA_G,
        "msun msol msolar m☉ m⊙ solmass solarmass solarmasses": SUN,
    },
    "time": {
        "s sec": 1.0,
        "min": 60.0,
        "h hr hour": 3600.0,
        "d day": 86400.0,
        "yr year": YEAR,
        "kyr": 1e3 * YEAR,
        "myr": 1e6 * YEAR,
        "gyr": GIGAYEAR,
    },
}
EXAMPLES = {
    "length": "m, km, AU, pc or kpc",
    "mass": "kg, Mearth or Msun",
    "time": "s, day, yr, Myr or Gyr",
    "velocity": "m/s, km/s or AU/day",
}


@dataclass(frozen=True)
class Unit:
    dimension: str
    size: float  # in cgs
    in_suns: bool = False

    @classmethod
    def named(cls, text: str, dimension: str) -> "Unit | None":
        """From a name such as km/s, km s^-1, M_sun or 1e10 Msun; None if that is no such unit."""
        text = re.sub(r"^10(\^|\*\*)", "1e", text.strip().lower())
        match = re.fullmatch(rf"(?:({NUMBER})[\s*×]*)?(.*)", text, re.DOTALL)
        assert match
        factor, name = float(match[1] or 1), match[2]
        if dimension != "velocity":
            size = _size(name, dimension)
        elif parts := re.fullmatch(r"(\w+?)(?:\s*(?:/|_per_| per |_)\s*(\w+)|[ .*·](\w+)(?:\^?-1|⁻¹))", name):
            size = _size(parts[1], "length") / _size(parts[2] or parts[3], "time")
        else:
            return None
        return cls(dimension, factor * size, size == SUN) if 0 < factor * size < math.inf else None

    def within(self, units: Units) -> float:
        """How many of the system's unit this is."""
        if self.in_suns and units.mass.endswith("Msun"):  # then it is that system's Sun
            return ratio(self.size / SUN, units.mass_g / SOLAR_MASS)
        return ratio(self.size, units.sizes[self.dimension])


def _size(name: str, dimension: str) -> float:
    name = re.sub(r"[\s_]", "", name)
    spellings = {each: size for names, size in SIZES[dimension].items() for each in names.split()}
    singular = name.removesuffix("s") if len(name) > 2 else name  # "ms" is not metres
    return spellings.get(name, spellings.get(singular, math.nan))


@dataclass(frozen=True)
class Quantity:
    """What a key holds until the run's units are known."""

    text: str
    number: float
    unit: Unit

    def within(self, units: Units) -> float:
        if not units.length:
            raise ValueError(
                f"is {self.text}, but the run's units ({units.name}) have no physical size. "
                "Give a plain number, or say with --units what the bodies' numbers are in."
            )
        factor = self.unit.within(units)
        if self.unit.dimension == "time":
            factor = float(f"{factor:.{TIME_DIGITS}g}")
        if self.number and not 1e-300 < abs(self.number * factor) < 1e300:
            raise ValueError(f"is {self.text}, which float64 cannot hold in {units.name} units. Correct it.")
        return float(Fraction(str(self.number)) * Fraction(str(factor)))  # so 700pc is the same as 0.7


def measured(dimension: str, read: Reader) -> Reader:
    """Lets a key of one number take a unit too. `read` checks the number."""

    def read_quantity(value: Any) -> Any:
        match = isinstance(value, str) and re.fullmatch(rf"\s*((?>{NUMBER}))\s*([^\W\d_].*)", value)
        if not match:
            return read(value)
        if not (unit := Unit.named(match[2], dimension)):
            raise ValueError(
                f'is a {dimension}, and "{match[2]}" is not a unit of that. Use {EXAMPLES[dimension]}.'
            )
        return Quantity(value, read(match[1]), unit)

    return read_quantity


def measured_vector(dimension: str) -> Reader:
    return partial(vector, read=measured(dimension, number))


def has_quantity(value: Any) -> bool:
    if isinstance(value, dict | tuple):
        return any(map(has_quantity, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Quantity)


def in_numbers(keys: Keys, units: Units, place: str) -> Keys:
    """Settings, a body or a component, with numbers in place of its quantities."""
    values = {}
    for name in (field.name for field in fields(keys)):
        try:
            values[name] = _plain(getattr(keys, name), units)
        except ValueError as error:
            raise InputError(f"{place}: {name} {error}") from None
    try:
        return replace(keys, **values)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _plain(value: Any, units: Units) -> Any:
    if isinstance(value, dict):
        return {name: _plain(each, units) for name, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_plain(each, units) for each in value)
    return value.within(units) if isinstance(value, Quantity) else value
