"""The map for a few bodies that keep apart: in Jacobi coordinates, with a modified kick and a corrector.

Each body orbits the centre of mass of those inside it. For planets of ε times the sun's mass, the plain map
errs by ε dt². The corrector removes that, and the modified kick the ε² dt² which is left (Wisdom, Holman &
Touma 1996; Rein, Tamayo & Brown 2019). The map's own variables are kept, so no output changes a later step.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.backends.simd import WIDTH, load, splat, sqrt, store
from pnbody.integrators.encounters.contacts import Contacts
from pnbody.integrators.encounters.members import SUN, Members
from pnbody.integrators.few import FewGravity, pull, separation
from pnbody.integrators.kepler import MU, POSITION, VELOCITY, kepler_drift, orbit_table, vector_at
from pnbody.integrators.timestep import orbit_rate2
from pnbody.integrators.wisdom_holman.approaches import PER_R, list_near, trace
from pnbody.integrators.wisdom_holman.orbits import Orbits
from pnbody.integrators.wisdom_holman.pericentres import falls_within

LOOK_AHEAD = 2  # steps that must be free of encounters: the map's, and one for the corrector


def _corrector(terms: int) -> np.ndarray:
    """Its drifts and kicks in turn, in steps. It is of order 2 `terms` + 1, and reaches one step each way.

    Kicks of b at times ±a give 2 b sinh(a D), for D = dt d/dt. Their sum must be Euler and Maclaurin's
    error of the trapezium rule. Each is laid out symmetrically, so that it adds nothing of order ε².
    """
    times, powers = np.arange(1, terms + 1) / terms, 2 * np.arange(terms) + 1
    series = [2 * times**power / math.factorial(power) for power in powers]
    kicks = np.linalg.solve(series, [1 / 12, -1 / 720, 1 / 30240, -1 / 1209600][:terms])
    stages = [
        stage for a, b in zip(times, kicks, strict=True) for stage in ((a, b / 2), (-a, -b), (a, b / 2))
    ]
    at, by = np.array([(0, 0), *stages, (0, 0)]).T
    return np.column_stack([np.diff(at), by[1:]])


CORRECTOR = _corrector(4)


class Jacobi(NamedTuple):
    rows: np.ndarray  # of the bodies besides the sun, from the inside out
    share: np.ndarray  # of each, in its own mass and all that inside it
    per_mu: np.ndarray  # 1 / (G times that mass)
    table: np.ndarray  # of their Kepler orbits
    centre: np.ndarray  # of mass: its position and velocity
    kicks: np.ndarray  # this and the rest are scratch
    places: np.ndarray
    about_sun: Members  # at the unshifted places
    shifted: np.ndarray

    @classmethod
    def of(cls, members: Members, rows: np.ndarray) -> Self:
        count, table = len(rows), orbit_table(len(rows))
        table[MU, :count] = members.mu[SUN] + np.cumsum(members.mu[rows])
        about_sun = members._replace(position=np.zeros((count + 1, 3)), velocity=np.zeros((count + 1, 3)))
        scratch = np.zeros((2, 3, table.shape[1]))
        per_mu = 1 / table[MU, :count]
        return cls._make(
            [
                rows,
                members.mu[rows] * per_mu,
                per_mu,
                table,
                np.empty((2, 3)),
                *scratch,
                about_sun,
                np.zeros((count + 1, 3)),
            ]
        )


def inside_out(members: Members) -> np.ndarray:
    """The rows by the size of their orbits, with the unbound last."""
    offset, velocity = (column[1:] - column[SUN] for column in (members.position, members.velocity))
    mu = members.mu[1:] + members.mu[SUN]
    return 1 + np.argsort(
        np.square(velocity).sum(axis=1) / mu - 2 / np.linalg.norm(offset, axis=1), kind="stable"
    )


@kernel
def from_members(jacobi: Jacobi, members: Members) -> None:
    for kind, column in enumerate((members.position, members.velocity)):
        for axis in range(3):
            inner = 0.0
            for k in range(len(jacobi.rows)):
                relative = column[jacobi.rows[k], axis] - column[SUN, axis] - inner
                jacobi.table[VELOCITY * kind + axis, k], inner = relative, inner + jacobi.share[k] * relative
            jacobi.centre[kind, axis] = column[SUN, axis] + inner


@kernel
def to_members(jacobi: Jacobi, members: Members) -> None:
    for kind, column in enumerate((members.position, members.velocity)):
        for axis in range(3):
            inner = 0.0
            for k in range(len(jacobi.rows)):
                relative = jacobi.table[VELOCITY * kind + axis, k]
                column[jacobi.rows[k], axis], inner = relative + inner, inner + jacobi.share[k] * relative
            column[SUN, axis] = jacobi.centre[kind, axis] - inner
            for i in range(1, len(column)):
                column[i, axis] += column[SUN, axis]


@kernel
def correct(jacobi: Jacobi, orbits: Orbits, gravity: FewGravity, dt: float, is_inverse: bool) -> None:
    """From the map's variables to the true ones, or back."""
    stages = len(CORRECTOR)
    for stage in range(stages):
        drift = CORRECTOR[stage, 0] if is_inverse else -CORRECTOR[stages - 1 - stage, 0]
        kepler_drift(jacobi.table, len(jacobi.rows), drift * dt)
        if stage < stages - 1:
            _find_kicks(jacobi, orbits, gravity, 0.0)
            _kick(jacobi, (CORRECTOR[stage, 1] if is_inverse else -CORRECTOR[stages - 2 - stage, 1]) * dt)


@inlined
def jacobi_step(jacobi: Jacobi, orbits: Orbits, gravity: FewGravity, dt: float) -> None:
    """It starts with the `modified_kicks` at its start, and ends with those at its end."""
    _kick(jacobi, dt / 2)
    kepler_drift(jacobi.table, len(jacobi.rows), dt)
    modified_kicks(jacobi, orbits, gravity, dt)
    _kick(jacobi, dt / 2)
    for axis in range(3):
        jacobi.centre[0, axis] += jacobi.centre[1, axis] * dt


@inlined
def modified_kicks(jacobi: Jacobi, orbits: Orbits, gravity: FewGravity, dt: float) -> None:
    """Those at the places to which the plain ones would carry the bodies in dt² / 12."""
    for shift in (0.0, dt * dt / 12):
        _find_kicks(jacobi, orbits, gravity, shift)


@inlined
def _find_kicks(jacobi: Jacobi, orbits: Orbits, gravity: FewGravity, shift: float) -> None:
    """The accelerations less Kepler's, at the places shifted by this multiple of the last ones."""
    rows, kicks, places = jacobi.rows, jacobi.kicks, jacobi.places
    position = jacobi.shifted if shift else jacobi.about_sun.position
    for first in range(0, len(rows), WIDTH):
        x, y, z = vector_at(jacobi.table, POSITION, first)
        if shift:
            p, q, r = vector_at(kicks, 0, first)
            x, y, z = x + splat(shift) * p, y + splat(shift) * q, z + splat(shift) * r
        r2 = x * x + y * y + z * z
        central = load(jacobi.table[MU], first) / (r2 * sqrt(r2))
        for axis, place in enumerate((x, y, z)):
            store(places[axis], first, place)
            store(kicks[axis], first, central * place)
    x = y = z = 0.0
    for k in range(np.uint64(len(rows))):
        i, share = np.uint64(rows[k]), jacobi.share[k]
        position[i, 0], position[i, 1], position[i, 2] = places[0, k] + x, places[1, k] + y, places[2, k] + z
        x, y, z = x + share * places[0, k], y + share * places[1, k], z + share * places[2, k]
    acceleration = orbits.kicks
    pull(gravity, position, None, acceleration, None)
    x, y, z = acceleration[SUN, 0], acceleration[SUN, 1], acceleration[SUN, 2]
    for k in range(np.uint64(len(rows))):
        i, share = np.uint64(rows[k]), jacobi.share[k]
        p, q, r = acceleration[i, 0] - x, acceleration[i, 1] - y, acceleration[i, 2] - z
        kicks[0, k], kicks[1, k], kicks[2, k] = kicks[0, k] + p, kicks[1, k] + q, kicks[2, k] + r
        x, y, z = x + share * p, y + share * q, z + share * r


@inlined
def _kick(jacobi: Jacobi, dt: float) -> None:
    for first in range(0, len(jacobi.rows), WIDTH):
        for axis in range(3):
            velocity = jacobi.table[VELOCITY + axis]
            store(velocity, first, load(velocity, first) + load(jacobi.kicks[axis], first) * splat(dt))


@inlined
def quiet_rate2(
    jacobi: Jacobi,
    orbits: Orbits,
    contacts: Contacts,
    sources: int,
    pairs: np.ndarray,
    dt: float,
    inner: float,
) -> float:
    """The largest `orbit_rate2`; or NaN if the map does not suit the coming steps. It follows the kicks.

    `inner` is the `plunging_distance`. Jacobi's velocities are near enough to heliocentric ones for this.
    """
    members, table, rate2 = jacobi.about_sun, jacobi.table, 0.0
    for k in range(np.uint64(len(jacobi.rows))):
        i = np.uint64(jacobi.rows[k])
        for axis in range(3):
            members.velocity[i, axis] = table[VELOCITY + axis, k]
    trace(members, orbits.hill, contacts, LOOK_AHEAD * dt, inner, orbits.paths, orbits.needs_a_set)
    is_troubled = list_near(orbits.paths, sources, members.mu[SUN], dt, pairs) > 0
    for k in range(np.uint64(len(jacobi.rows))):
        i = np.uint64(jacobi.rows[k])
        x, y, z = separation(members.position, None, SUN, i)
        u, v, w = separation(members.velocity, None, SUN, i)
        speed2, mu, per_r = u * u + v * v + w * w, table[MU, k], orbits.paths[i, PER_R]
        is_troubled |= falls_within(inner, mu, x * x + y * y + z * z, per_r, x * u + y * v + z * w, speed2)
        is_troubled |= orbits.needs_a_set[i]
        rate2 = max(rate2, orbit_rate2(mu, per_r, 2 * per_r - speed2 * jacobi.per_mu[k], 0.0))
    return np.nan if is_troubled else rate2
