"""A few bodies as plain tables on one rank, so that whole runs of steps can be compiled.

The bodies with mass come first. The tables may hold several copies of one system, one after another: the
copies share their steps and feel nothing of each other.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np

from pnbody.backends.compiling import inlined, interface
from pnbody.gravity.direct import Sources, as_sources, sum_pairs
from pnbody.gravity.laws.law import ForceLaw

SPARE_TABLES = 4
FEWEST_FOR_SIMD = 8  # sources: with fewer, using each pair for both its bodies is faster

ArrayOrNone = np.ndarray | None  # code that is given None is compiled without its branches


class FewState(NamedTuple):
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


@interface
class Pulling(Protocol):
    """Any named tuple whose gravity Gauss-Radau steps can follow."""

    def pull(
        self, position: np.ndarray, offset: ArrayOrNone, acceleration: np.ndarray, potential: ArrayOrNone
    ) -> float:
        """Set the field at `position + offset`."""


class FewGravity(NamedTuple):
    """The gravity of one copy."""

    mu: np.ndarray  # G m
    softening: np.ndarray
    softening2: np.ndarray
    sources: int  # how many have mass
    # For the sums in SIMD vectors:
    columns: Sources
    own: np.ndarray
    unwanted: np.ndarray  # takes the potentials and G m / r³ that nobody asked for

    @classmethod
    def of(cls, G: float, mass: np.ndarray, softening: np.ndarray, law: ForceLaw) -> Self:
        count, sources = len(mass), int(np.count_nonzero(mass))
        columns = as_sources(np.zeros((sources, 3)), softening[:sources], G * mass[:sources], law)
        own = np.where(mass > 0, np.arange(count), -1)
        return cls(G * mass, softening, softening * softening, sources, columns, own, np.empty((2, count)))

    def pull(
        self, position: np.ndarray, offset: ArrayOrNone, acceleration: np.ndarray, potential: ArrayOrNone
    ) -> float:
        return pull(self, position, offset, acceleration, potential)


@inlined
def separation(position: np.ndarray, offset: ArrayOrNone, i: int, j: int) -> tuple[float, float, float]:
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
    gravity: FewGravity,
    position: np.ndarray,
    offset: ArrayOrNone,
    acceleration: np.ndarray,
    potential: ArrayOrNone,
) -> float:
    """Set the field at `position + offset`.

    With a `potential`, return the largest G m / r³ of a pair.
    """
    if offset is None and gravity.sources >= FEWEST_FOR_SIMD:
        return _pull_in_vectors(gravity, position, acceleration, potential)
    return _pull_by_pairs(gravity, position, offset, acceleration, potential)


@inlined
def _pull_in_vectors(
    gravity: FewGravity, position: np.ndarray, acceleration: np.ndarray, potential: ArrayOrNone
) -> float:
    count, max_gm_over_r3, columns = len(gravity.mu), 0.0, gravity.columns
    for first in range(0, len(position), count):
        rows = slice(first, first + count)
        for b in range(gravity.sources):
            columns.x[b] = position[first + b, 0]
            columns.y[b] = position[first + b, 1]
            columns.z[b] = position[first + b, 2]
        psi = gravity.unwanted[0] if potential is None else potential[rows]
        results = acceleration[rows], psi, gravity.unwanted[1]
        found = sum_pairs(position[rows], gravity.softening, gravity.own, columns, results)
        max_gm_over_r3 = max(max_gm_over_r3, found)
    return max_gm_over_r3


@inlined
def _pull_by_pairs(
    gravity: FewGravity,
    position: np.ndarray,
    offset: ArrayOrNone,
    acceleration: np.ndarray,
    potential: ArrayOrNone,
) -> float:
    count, max_gm_over_r3 = len(gravity.mu), 0.0
    for first in range(0, len(position), count):
        for a in range(np.uint32(count)):
            i, ax, ay, az, psi = np.uint32(first + a), 0.0, 0.0, 0.0, 0.0
            for b in range(np.uint32(min(int(a), gravity.sources))):
                j = np.uint32(first + b)
                x, y, z = separation(position, offset, i, j)
                softening2 = max(gravity.softening2[a], gravity.softening2[b])
                unit_psi, f = gravity.columns.law.mutual_pair(x * x + y * y + z * z, softening2)
                on_i, on_j = gravity.mu[b] * f, gravity.mu[a] * f
                ax, ay, az = ax + on_i * x, ay + on_i * y, az + on_i * z
                acceleration[j, 0] -= on_j * x
                acceleration[j, 1] -= on_j * y
                acceleration[j, 2] -= on_j * z
                if potential is not None:
                    psi += gravity.mu[b] * unit_psi
                    potential[j] -= gravity.mu[a] * unit_psi
                    max_gm_over_r3 = max(max_gm_over_r3, on_i, on_j)
            acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az
            if potential is not None:
                potential[i] = -psi
    return max_gm_over_r3
