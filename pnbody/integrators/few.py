"""A few bodies as plain tables on one rank, so that whole runs of steps can be compiled.

The bodies with mass come first. The tables may hold several copies of one system, one after another: the
copies share their steps and feel nothing of each other.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.direct import Sources, as_sources, sum_pairs
from pnbody.kernels.spline import Spline
from pnbody.kernels.unrolling import sharpness, spline_pair

SPARE_TABLES = 4
FEWEST_FOR_LANES = 8  # sources: with fewer, using each pair for both its bodies is faster


class Few(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    potential: np.ndarray
    spare: np.ndarray

    @classmethod
    def of(
        cls, position: np.ndarray, velocity: np.ndarray, acceleration: np.ndarray, potential: np.ndarray
    ) -> Self:
        """It works on these arrays themselves."""
        return cls(position, velocity, acceleration, potential, np.empty((SPARE_TABLES, *position.shape)))


class Masses(NamedTuple):
    """The gravity of one copy."""

    mu: np.ndarray  # G m
    softening: np.ndarray
    softening2: np.ndarray
    sources: int  # how many have mass
    # For the sums in vector lanes:
    columns: Sources
    own: np.ndarray
    unwanted: np.ndarray  # takes the potentials and tides that nobody asked for

    @classmethod
    def of(cls, G: float, mass: np.ndarray, softening: np.ndarray, kernel: str) -> Self:
        count, sources = len(mass), int(np.count_nonzero(mass))
        columns = as_sources(np.zeros((sources, 3)), softening[:sources], G * mass[:sources], kernel)
        own = np.where(mass > 0, np.arange(count), -1)
        return cls(G * mass, softening, softening * softening, sources, columns, own, np.empty((2, count)))


@inlined
def separation(position: np.ndarray, offset: Any, i: int, j: int) -> tuple[float, float, float]:
    """From body i to body j. Keeping small offsets apart from positions resolves a close pair anywhere."""
    x = position[j, 0] - position[i, 0]
    y = position[j, 1] - position[i, 1]
    z = position[j, 2] - position[i, 2]
    if offset is not None:
        x += offset[j, 0] - offset[i, 0]
        y += offset[j, 1] - offset[i, 1]
        z += offset[j, 2] - offset[i, 2]
    return x, y, z


@inlined
def pull(
    masses: Masses, position: np.ndarray, offset: Any, acceleration: np.ndarray, potential: Any
) -> float:
    """Set the field at `position + offset`. `offset` and `potential` may be None.

    With a `potential`, return the largest G m / r³ of a pair.
    """
    if offset is None and masses.sources >= FEWEST_FOR_LANES:
        return _pull_in_lanes(masses, position, acceleration, potential)
    return _pull_by_pairs(masses, position, offset, acceleration, potential)


@inlined
def _pull_in_lanes(masses: Masses, position: np.ndarray, acceleration: np.ndarray, potential: Any) -> float:
    count, tide, columns = len(masses.mu), 0.0, masses.columns
    for first in range(0, len(position), count):
        rows = slice(first, first + count)
        for b in range(masses.sources):
            columns.x[b] = position[first + b, 0]
            columns.y[b] = position[first + b, 1]
            columns.z[b] = position[first + b, 2]
        depth, tides = masses.unwanted[0] if potential is None else potential[rows], masses.unwanted[1]
        own = sum_pairs(
            position[rows], masses.softening, masses.own, columns, acceleration[rows], depth, tides
        )
        tide = max(tide, own)
    return tide


@inlined
def _unit_field(spline: Spline, distance2: float, softening2: float) -> tuple[float, float]:
    """The softened 1 / r and 1 / r³."""
    if spline is not None:
        return spline_pair(distance2, sharpness(softening2))
    distance2 += softening2
    return math.sqrt(1 / distance2), 1 / (distance2 * math.sqrt(distance2))


@inlined
def _pull_by_pairs(
    masses: Masses, position: np.ndarray, offset: Any, acceleration: np.ndarray, potential: Any
) -> float:
    count, tide = len(masses.mu), 0.0
    for first in range(0, len(position), count):
        for a in range(np.uint32(count)):
            i, ax, ay, az, psi = np.uint32(first + a), 0.0, 0.0, 0.0, 0.0
            for b in range(np.uint32(min(int(a), masses.sources))):
                j = np.uint32(first + b)
                x, y, z = separation(position, offset, i, j)
                softening2 = max(masses.softening2[a], masses.softening2[b])
                closeness, cubed = _unit_field(masses.columns.spline, x * x + y * y + z * z, softening2)
                on_i, on_j = masses.mu[b] * cubed, masses.mu[a] * cubed
                ax, ay, az = ax + on_i * x, ay + on_i * y, az + on_i * z
                acceleration[j, 0] -= on_j * x
                acceleration[j, 1] -= on_j * y
                acceleration[j, 2] -= on_j * z
                if potential is not None:
                    psi += masses.mu[b] * closeness
                    potential[j] -= masses.mu[a] * closeness
                    tide = max(tide, on_i, on_j)
            acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az
            if potential is not None:
                potential[i] = -psi
    return tide
