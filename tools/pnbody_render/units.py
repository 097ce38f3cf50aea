"""Labels for a run's lengths and times."""

from collections.abc import Mapping
from math import isclose, log
from typing import Any, NamedTuple

PARSEC = 3.085678e18  # in cm, as in GADGET
YEAR = 365.25 * 86400
LENGTHS = {
    "m": 100.0,
    "km": 1e5,
    "AU": 1.495978707e13,
    "pc": PARSEC,
    "kpc": 1e3 * PARSEC,
    "Mpc": 1e6 * PARSEC,
}
TIMES = {"s": 1.0, "days": 86400.0, "yr": YEAR, "Myr": 1e6 * YEAR, "Gyr": 1e9 * YEAR}
SAME_SIZE = 2e-3  # codes' values of the parsec and the year differ by less than this
LEAST, MOST = 0.1, 1e4  # numbers that read well


class Unit(NamedTuple):
    """One of the run's units is `factor` of `name`. A unit with no physical size has no name."""

    factor: float = 1.0
    name: str = ""

    def after(self, number: str) -> str:
        return f"{number} {self.name}".rstrip()

    def suiting(self, value: float) -> "Unit":
        """Another of its kind, if this would give that many of the run's units an awkward number."""
        if self.name and not LEAST <= value * self.factor < MOST:
            known = TIMES if self.name in TIMES else LENGTHS
            for name, size in reversed(known.items()):
                if 1 <= value * (factor := self.factor * known[self.name] / size) * (1 + SAME_SIZE) < MOST:
                    return Unit(factor, name)
        return self

    def axis(self, quantity: str) -> str:
        return f"{quantity} ({self.name})" if self.name else quantity


class Units(NamedTuple):
    length: Unit = Unit()
    time: Unit = Unit()


def declared(attributes: Mapping[str, Any]) -> Units:
    """The units that a snapshot's header and parameters declare, if any."""
    length, speed = (
        float(attributes.get(name, 0)) for name in ("UnitLength_in_cm", "UnitVelocity_in_cm_per_s")
    )
    if not (length > 0 and speed > 0):
        return Units()
    return Units(_named(length, LENGTHS), _named(length / speed, TIMES))


def _named(size: float, known: Mapping[str, float]) -> Unit:
    name = min(known, key=lambda name: abs(log(size / known[name])))
    factor = size / known[name]
    return Unit(1.0 if isclose(factor, 1, rel_tol=SAME_SIZE) else factor, name)
