"""Bodies as plain tables for compiled code. If they have a sun, it is their first row."""

from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined
from pnbody.core.bodies import Bodies
from pnbody.gravity.laws.law import ForceLaw
from pnbody.integrators.few import ArrayOrNone, separation

SUN, NOBODY = 0, -1
FAR_AWAY = 1e90  # apart: where bodies wait, pulling nothing, once they are absorbed or part of a binary


class Members(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    mass: np.ndarray
    radius: np.ndarray
    id: np.ndarray
    mu: np.ndarray  # G m; 0 once it is absorbed
    softening2: np.ndarray
    absorbed_by: np.ndarray  # a row, or `NOBODY`
    G: float
    sun: int  # `SUN` or `NOBODY`
    is_pinned: bool  # whether the sun is a point-mass field, which nothing moves, softens or touches
    law: ForceLaw

    @classmethod
    def of(cls, bodies: Bodies, G: float, law: ForceLaw, sun: int = NOBODY, is_pinned: bool = False) -> Self:
        """It works on the bodies' own arrays."""
        own = bodies.position, bodies.velocity, bodies.mass, bodies.radius, bodies.id
        derived = G * bodies.mass, np.square(bodies.softening), np.full(len(bodies), NOBODY)
        return cls(*own, *derived, float(G), sun, is_pinned, law)


@inlined
def softening2_of(members: Members, a: int, b: int) -> float:
    """Of a pair, whose lower row is `a`."""
    return 0.0 if a == SUN and members.is_pinned else max(members.softening2[a], members.softening2[b])


@inlined
def add_pair(
    members: Members,
    one: int,
    other: int,
    position: np.ndarray,
    offset: ArrayOrNone,
    acceleration: np.ndarray,
    potential: ArrayOrNone,
) -> None:
    a, b = np.uint64(one), np.uint64(other)
    x, y, z = separation(position, offset, a, b)
    psi, f = members.law.mutual_pair(x * x + y * y + z * z, softening2_of(members, a, b))
    on_a, on_b = members.mu[b] * f, members.mu[a] * f
    for axis, length in enumerate((x, y, z)):
        acceleration[a, axis] += on_a * length
        acceleration[b, axis] -= on_b * length
    if potential is not None:
        potential[a] -= members.mu[b] * psi
        potential[b] -= members.mu[a] * psi


@inlined
def copy_member(source: Members, row: int, target: Members, place: int) -> None:
    for axis in range(3):
        target.position[place, axis] = source.position[row, axis]
        target.velocity[place, axis] = source.velocity[row, axis]
    target.mass[place], target.radius[place] = source.mass[row], source.radius[row]
    target.mu[place], target.softening2[place] = source.mu[row], source.softening2[row]
    target.id[place] = source.id[row]


@inlined
def send_away(members: Members, row: int) -> None:
    members.mu[row] = 0.0
    for axis in range(3):
        members.position[row, axis], members.velocity[row, axis] = FAR_AWAY * (row + 1), 0.0


@inlined
def clear(rows: int, acceleration: np.ndarray, potential: ArrayOrNone) -> None:
    for i in range(rows):
        acceleration[i, 0] = acceleration[i, 1] = acceleration[i, 2] = 0.0
        if potential is not None:
            potential[i] = 0.0
