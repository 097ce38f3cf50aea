"""The external potentials that pnbody has built in. They do not change with time."""

import math
from abc import abstractmethod
from dataclasses import MISSING, dataclass

import numpy as np

from pnbody.core.bodies import lengths
from pnbody.core.errors import InputError
from pnbody.core.keys import key, not_negative, positive
from pnbody.core.quantities import Unit, measured
from pnbody.core.units import Units
from pnbody.gravity.external.terms import Field, Potential

_length = measured("length", positive)


class Sphere(Potential):
    @abstractmethod
    def share(self, r: np.ndarray) -> np.ndarray:
        """Of `mass`, within each radius."""

    @abstractmethod
    def potential(self, r: np.ndarray) -> np.ndarray:
        """For G M = 1."""

    def pull(self, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r = lengths(offset)
        return offset * (-self.share(r) / np.where(r > 0, r * r * r, 1))[:, None], self.potential(r)

    def enclosed(self, radius: np.ndarray) -> np.ndarray:
        return self.mass * self.share(radius)


class PointMass(Sphere):
    def share(self, r: np.ndarray) -> np.ndarray:
        return np.ones_like(r)

    def potential(self, r: np.ndarray) -> np.ndarray:
        return -1 / r


@dataclass(frozen=True, kw_only=True)
class ScaledSphere(Sphere):
    radius: float = key(_length, "R", "Its scale radius.", default=MISSING)


class Plummer(ScaledSphere):
    def share(self, r: np.ndarray) -> np.ndarray:
        ratio = -r * self.potential(r)
        return ratio * ratio * ratio

    def potential(self, r: np.ndarray) -> np.ndarray:
        return -1 / np.sqrt(r * r + self.radius * self.radius)


class Hernquist(ScaledSphere):
    """Hernquist (1990, ApJ 356, 359), eqs. 3 and 5."""

    def share(self, r: np.ndarray) -> np.ndarray:
        return (r / (r + self.radius)) ** 2

    def potential(self, r: np.ndarray) -> np.ndarray:
        return -1 / (r + self.radius)


@dataclass(frozen=True, kw_only=True)
class NFW(ScaledSphere):
    """Navarro, Frenk and White (1997, ApJ 490, 493). It has no edge."""

    concentration: float = key(positive, "C", "mass is that within C scale radii. Default: 10.", default=10.0)

    def share(self, r: np.ndarray) -> np.ndarray:
        return _nfw_mass(r / self.radius) / _nfw_mass(np.array(self.concentration))

    def potential(self, r: np.ndarray) -> np.ndarray:
        x = np.maximum(r / self.radius, 1e-300)
        return -np.log1p(x) / x / (self.radius * _nfw_mass(np.array(self.concentration)))


def _nfw_mass(x: np.ndarray) -> np.ndarray:
    """ln(1 + x) - x / (1 + x). Near 0 those cancel, so use its series in the second term."""
    u = x / (1 + x)
    series = np.polynomial.polynomial.polyval(u, [0, 0, *(1 / n for n in range(2, 10))])
    return np.where(u < 0.01, series, np.log1p(x) - u)


@dataclass(frozen=True, kw_only=True)
class MiyamotoNagai(Potential):
    """A disc in the x-y plane (Miyamoto and Nagai 1975, PASJ 27, 533)."""

    meridians = 1
    radius: float = key(measured("length", not_negative), "R", "Its scale length, a.", default=MISSING)
    height: float = key(_length, "H", "Its scale height, b.", default=MISSING)

    def pull(self, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = offset.T
        depth = np.sqrt(z * z + self.height * self.height)
        closeness = 1 / np.sqrt(x * x + y * y + (self.radius + depth) ** 2)
        toward = np.column_stack([x, y, z * (1 + self.radius / depth)])
        return toward * -(closeness * closeness * closeness)[:, None], -closeness


class MilkyWay(Field):
    """The `MilkyWayPotential` of gala (Price-Whelan 2017, JOSS 2, 388), with the disc of Bovy (2015)."""

    def terms(self, units: Units) -> list[Potential]:
        if not units.length:
            raise InputError(
                f"The Milky Way field needs units with a physical size, and these are {units.name}. "
                'Set units, for example to "galactic".'
            )
        named = Unit.named("kpc", "length"), Unit.named("Msun", "mass")
        (kpc, sun), centre = (unit.within(units) for unit in named if unit), self.position
        halo = 5.4e11 * sun * (math.log(2) - 1 / 2)  # gala gives 4π ρ r³, and this lies within one r
        return [
            Hernquist(position=centre, mass=1.71e9 * sun, radius=0.07 * kpc),
            Hernquist(position=centre, mass=5e9 * sun, radius=kpc),
            MiyamotoNagai(position=centre, mass=6.8e10 * sun, radius=3 * kpc, height=0.28 * kpc),
            NFW(position=centre, mass=halo, radius=15.62 * kpc, concentration=1),
        ]
