"""The kick and the drift, in democratic heliocentric coordinates (Duncan, Levison & Lee 1998).

Positions are relative to the sun, and velocities to the centre of mass. A group, which is a lone body or a set
that is in an encounter, drifts with the sun exactly as if the two were alone (Hernandez & Dehnen 2017). The
other groups move the sun too, and so displace it by a jump before the drift and one after.

Near a close pericentre a jump would change an orbit. So a plunging group takes none, and drifts in a frame
that moves with the sun. Its own momentum changes too fast to sample, so the others feel its mean.

Python runs `drift` on any ranks, and numba compiles it for a few bodies: only their sums differ.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import compiled_form, either, inlined, kernel
from pnbody.integrators import kepler
from pnbody.integrators.encounters.close import Close, move_sets
from pnbody.integrators.encounters.contacts import Contacts, absorb
from pnbody.integrators.encounters.members import NOBODY, SUN, Members, NearGravity
from pnbody.integrators.encounters.sets import FIRST_MEMBER, FIRST_TRACER, Sets, count_pairs
from pnbody.integrators.timestep import orbit_rate2
from pnbody.integrators.wisdom_holman.approaches import (
    PATH_ROW,
    PER_R,
    WITHIN_A_STEP,
    minds_jumps,
    pericentre,
    plunging_distance,
    set_hill_factors,
    trace,
)
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

# A row of terms holds G m times some numbers. For the centre of mass: 1, r, v, and what the sun absorbs.
WEIGHT, MOMENT, MOTION, SWALLOWED, SWALLOWED_RADIUS3, TERMS = 0, 1, 4, 7, 8, 9
WOBBLE = SWALLOWED  # before the drift: (G m)² G M / |a|, which tells how fast it swings the sun about
# For the jumps: a resolved body's velocity and acceleration, and a plunging one's mean velocity.
MOMENTUM, FORCE, MEAN_MOMENTUM = 0, 3, 6
# The rows of `Orbits.sun`: its state; the centre of mass's offset from it, and its velocity relative to that;
# G times the impulse that a pinned one has given in the drift; and its own acceleration by external fields.
SUN_POSITION, SUN_VELOCITY, OFFSET, RECOIL, IMPULSE, SUN_KICK = range(6)


class Orbits(NamedTuple):
    members: Members
    acceleration: np.ndarray
    accuracy: float
    hill: np.ndarray  # factors on the distance
    paths: np.ndarray
    needs_a_set: np.ndarray
    sun: np.ndarray
    # Within a step, for each row:
    kicks: np.ndarray  # the far part of the acceleration
    plunges: np.ndarray
    inertia: np.ndarray  # 1 + its group's mass over the sun's
    jump: np.ndarray  # the first
    frame: np.ndarray  # the velocity that the other groups give the sun, as far as the drift knows it
    before: np.ndarray  # G m times its mean velocity, if it were to end on the sun
    expected: np.ndarray  # the other groups' mean momentum, as foreseen
    sun_velocity: np.ndarray  # for each set: the frame's, and what the set itself gives
    terms: np.ndarray
    totals: np.ndarray
    drifting: np.ndarray  # the rows that have a lane
    lanes: np.ndarray

    @classmethod
    def of(cls, members: Members, acceleration: np.ndarray, accuracy: float) -> Self:
        count = len(acceleration)
        hill, inertia = np.empty((2, count))
        set_hill_factors(members, hill)
        (needs_a_set, plunges), (kicks, *vectors) = np.zeros((2, count), bool), np.empty((6, count, 3))
        kept = (
            members,
            acceleration,
            accuracy,
            hill,
            np.zeros((count, PATH_ROW)),
            needs_a_set,
            np.zeros((6, 3)),
        )
        sums = np.empty((count, TERMS)), np.empty(TERMS)
        lanes = np.empty(count, np.int64), kepler.orbit_table(count)
        return cls._make([*kept, kicks, plunges, inertia, *vectors, *sums, *lanes])


class Share(NamedTuple):
    """The rows that this rank adds to the sums. Compiled code has instead the count of those with mass."""

    world: World
    rows: np.ndarray


@kernel
def trace_orbits(orbits: Orbits, contacts: Contacts, dt: float) -> None:
    inner = plunging_distance(orbits.members.mu[SUN], dt)
    trace(orbits.members, orbits.hill, contacts, dt, inner, orbits.paths, orbits.needs_a_set)


@kernel
def kick(orbits: Orbits, sets: Sets, dt: float) -> None:
    """By all the acceleration but that from the sun and from near pairs."""
    members, kicks = orbits.members, orbits.kicks
    NearGravity(members, len(kicks), sets.pairs[: count_pairs(sets)]).pull(
        members.position, None, kicks, None
    )
    for i in range(len(kicks)):
        for axis in range(3):
            far = orbits.sun[SUN_KICK, axis] if i == SUN else orbits.acceleration[i, axis] - kicks[i, axis]
            kicks[i, axis] = far
            members.velocity[i, axis] += far * dt


@either
def drift(orbits: Orbits, sets: Sets, close: Close, dt: float, share: Share) -> float:
    """Return the `orbit_rate2` of the fastest group at the start. Collective."""
    rate2 = enter(orbits, sets, dt, share)
    _foresee(orbits, dt)
    add_terms(orbits, share)
    _jump_and_drift(orbits, sets, dt)
    move_sets(orbits.members, sets, close, orbits.sun_velocity, dt)
    _look_back(orbits, dt)
    add_terms(orbits, share)
    _jump_again(orbits, sets, dt)
    add_terms(orbits, share)
    _leave(orbits, dt)
    return rate2


@either
def enter(orbits: Orbits, sets: Sets, dt: float, share: Share) -> float:
    """Change to these coordinates, and return what `drift` does. Collective."""
    _centre_on_sun(orbits)
    add_terms(orbits, share)
    return _classify(orbits, sets, dt)


def add_terms(orbits: Orbits, share: Share) -> None:
    orbits.totals[:] = exact_sum(share.world, orbits.terms[share.rows])


@compiled_form(add_terms)
def _add_terms(orbits: Orbits, share: int) -> None:
    for column in range(TERMS):
        total = 0.0
        for i in range(1, share):
            total += orbits.terms[i, column]
        orbits.totals[column] = total


@inlined
def _add_within_sets(terms: np.ndarray, sets: Sets) -> None:
    """Give each member its set's sums, in place of its own terms."""
    for s in range(sets.total[0]):
        first, tracer = sets.bounds[s, FIRST_MEMBER], sets.bounds[s, FIRST_TRACER]
        for column in range(TERMS):
            total = 0.0
            for k in range(first, tracer):
                total += terms[sets.members[k], column]
            for k in range(first, sets.bounds[s + 1, FIRST_MEMBER]):
                terms[sets.members[k], column] = total


@inlined
def _per_sun(members: Members, others: float) -> float:
    """1 / (G M), with these others' G m."""
    return 0.0 if members.is_pinned else 1 / (members.mu[SUN] + others)


@inlined
def _weigh(orbits: Orbits, i: int) -> None:
    """Set a row's terms for the centre of mass."""
    members, terms = orbits.members, orbits.terms
    terms[i, WEIGHT] = mu = members.mu[i]
    for axis in range(3):
        terms[i, MOMENT + axis] = mu * members.position[i, axis]
        terms[i, MOTION + axis] = mu * members.velocity[i, axis]
    is_swallowed = members.absorbed_by[i] == SUN and members.mass[i] > 0
    terms[i, SWALLOWED] = members.mass[i] if is_swallowed else 0.0
    terms[i, SWALLOWED_RADIUS3] = members.radius[i] ** 3 if is_swallowed else 0.0


@kernel
def _centre_on_sun(orbits: Orbits) -> None:
    members, sun = orbits.members, orbits.sun
    for axis in range(3):
        sun[SUN_POSITION, axis] = members.position[SUN, axis]
        sun[SUN_VELOCITY, axis] = members.velocity[SUN, axis]
    for i in range(1, len(members.mu)):
        for axis in range(3):
            members.position[i, axis] -= sun[SUN_POSITION, axis]
            members.velocity[i, axis] -= sun[SUN_VELOCITY, axis]
        _weigh(orbits, i)
        u, v, w = members.velocity[i, 0], members.velocity[i, 1], members.velocity[i, 2]
        typical2 = abs(2 * members.mu[SUN] * orbits.paths[i, PER_R] - (u * u + v * v + w * w))
        orbits.terms[i, WOBBLE] = members.mu[i] * members.mu[i] * typical2


@kernel
def _classify(orbits: Orbits, sets: Sets, dt: float) -> float:
    """Make the velocities barycentric, and tell which groups plunge. Each row's lane gets its group's orbit."""
    members, sun, totals, lanes = orbits.members, orbits.sun, orbits.totals, orbits.lanes
    per_all, per_sun, rate2 = _per_sun(members, totals[WEIGHT]), _per_sun(members, 0.0), 0.0
    for axis in range(3):
        sun[OFFSET, axis], sun[RECOIL, axis] = (
            totals[MOMENT + axis] * per_all,
            -totals[MOTION + axis] * per_all,
        )
        sun[IMPULSE, axis] = -totals[MOTION + axis]
    _add_within_sets(orbits.terms, sets)
    usual_dt = dt / min(orbits.accuracy, 1.0)  # so that a shorter step makes every error smaller
    inner = plunging_distance(members.mu[SUN], usual_dt)
    for i in range(1, len(members.mu)):
        weight, r2, eta, speed2, kick2 = orbits.terms[i, WEIGHT], 0.0, 0.0, 0.0, 0.0
        per_weight, orbits.inertia[i] = 1 / weight if weight > 0 else 0.0, 1 + weight * per_sun
        for axis in range(3):
            x, v = members.position[i, axis], members.velocity[i, axis]
            members.velocity[i, axis], orbits.jump[i, axis] = v + sun[RECOIL, axis], 0.0
            if weight > 0:
                x, v = (
                    orbits.terms[i, MOMENT + axis] * per_weight,
                    orbits.terms[i, MOTION + axis] * per_weight,
                )
            lanes[kepler.POSITION + axis, i] = x
            lanes[kepler.VELOCITY + axis, i] = (v + sun[RECOIL, axis]) * orbits.inertia[i]
            r2, eta, speed2 = r2 + x * x, eta + x * v, speed2 + v * v
            kick2 += (orbits.kicks[i, axis] - sun[SUN_KICK, axis]) ** 2
        mu, per_r = members.mu[SUN] * orbits.inertia[i], 1 / math.sqrt(r2)
        per_a, wobble2 = 2 * per_r - speed2 / mu, _of_others(orbits, i, WOBBLE) * per_sun * per_sun
        q = pericentre(mu, r2 * speed2 - eta * eta, per_a)
        orbits.plunges[i] = q < inner or minds_jumps(q, mu, wobble2, usual_dt)
        rate2 = max(rate2, orbit_rate2(mu, per_r, per_a, math.sqrt(kick2)))
    _plunge_together(orbits, sets, inner)
    return rate2


@inlined
def _plunge_together(orbits: Orbits, sets: Sets, inner: float) -> None:
    """A set also plunges while any of its members is near the sun."""
    for s in range(sets.total[0]):
        rows, plunges = sets.members[sets.bounds[s, FIRST_MEMBER] : sets.bounds[s + 1, FIRST_MEMBER]], False
        for i in rows:
            plunges |= orbits.plunges[i] | (orbits.paths[i, PER_R] * inner * WITHIN_A_STEP > 1)
        for i in rows:
            orbits.plunges[i] = plunges


@inlined
def _sample(orbits: Orbits, i: int) -> None:
    """Set a row's terms for the jumps, but for a plunging body's. The force is that outside both jumps."""
    members, terms = orbits.members, orbits.terms
    x, y, z = place = members.position[i, 0], members.position[i, 1], members.position[i, 2]
    mu = pull = 0.0
    if members.mu[i] > 0 and not orbits.plunges[i]:
        x, y, z = place = x + orbits.jump[i, 0], y + orbits.jump[i, 1], z + orbits.jump[i, 2]
        mu, r2 = members.mu[i], x * x + y * y + z * z
        pull = -mu * members.mu[SUN] / (r2 * math.sqrt(r2))
    for axis in range(3):
        terms[i, MOMENTUM + axis] = mu * members.velocity[i, axis]
        terms[i, FORCE + axis] = pull * place[axis]
        terms[i, MEAN_MOMENTUM + axis] = 0.0


@kernel
def _foresee(orbits: Orbits, dt: float) -> None:
    """Set the terms at the start. A plunging group's mean momentum comes from a trial drift."""
    members, lanes, count = orbits.members, orbits.lanes, 0
    for i in range(1, len(members.mu)):
        _sample(orbits, i)
        if orbits.plunges[i] and members.mu[i] > 0:
            for axis in range(3):
                orbits.before[i, axis] = lanes[kepler.POSITION + axis, i]
                lanes[kepler.POSITION + axis, count] = lanes[kepler.POSITION + axis, i]
                lanes[kepler.VELOCITY + axis, count] = lanes[kepler.VELOCITY + axis, i]
            lanes[kepler.MU, count], orbits.drifting[count] = members.mu[SUN] * orbits.inertia[i], i
            count += 1
    kepler.kepler_drift(lanes, count, dt)
    for lane in range(count):
        i = orbits.drifting[lane]
        for axis in range(3):
            mean = (lanes[kepler.POSITION + axis, lane] - orbits.before[i, axis]) / dt
            orbits.terms[i, MEAN_MOMENTUM + axis] = members.mu[i] * mean / orbits.inertia[i]


@inlined
def _of_others(orbits: Orbits, i: int, column: int) -> float:
    """The sum over the other groups, once each row has its own group's."""
    return orbits.totals[column] - orbits.terms[i, column]


@kernel
def _jump_and_drift(orbits: Orbits, sets: Sets, dt: float) -> None:
    """The lone bodies drift. The sets are only made ready to."""
    members, lanes, count, per_sun = orbits.members, orbits.lanes, 0, _per_sun(orbits.members, 0.0)
    _add_within_sets(orbits.terms, sets)
    for i in range(1, len(members.mu)):
        for axis in range(3):
            orbits.expected[i, axis] = _of_others(orbits, i, MEAN_MOMENTUM + axis)
            momentum, frame = _of_others(orbits, i, MOMENTUM + axis) + orbits.expected[i, axis], 0.0
            if orbits.plunges[i]:
                frame = -(momentum + _of_others(orbits, i, FORCE + axis) * (dt / 2)) * per_sun
            else:
                orbits.jump[i, axis] = momentum * (per_sun * dt / 2)
                members.position[i, axis] += orbits.jump[i, axis]
            orbits.frame[i, axis] = frame
            orbits.before[i, axis] = members.mu[i] * (frame - members.position[i, axis] * (1 / dt))
            lanes[kepler.POSITION + axis, count] = members.position[i, axis]
            lanes[kepler.VELOCITY + axis, count] = members.velocity[i, axis] * orbits.inertia[i] - frame
        lanes[kepler.MU, count], orbits.drifting[count] = members.mu[SUN] * orbits.inertia[i], i
        count += sets.set_of[i] == NOBODY
    kepler.kepler_drift(lanes, count, dt)
    for lane in range(count):
        i = orbits.drifting[lane]
        per_inertia = 1 / orbits.inertia[i]
        for axis in range(3):
            velocity = lanes[kepler.VELOCITY + axis, lane] + orbits.frame[i, axis]
            members.position[i, axis] = lanes[kepler.POSITION + axis, lane]
            members.velocity[i, axis] = velocity * per_inertia
    for s in range(sets.total[0]):
        first = sets.bounds[s, FIRST_MEMBER]
        for axis in range(3):
            momentum = 0.0
            for k in range(first, sets.bounds[s, FIRST_TRACER]):
                momentum += members.mu[sets.members[k]] * members.velocity[sets.members[k], axis]
            orbits.sun_velocity[s, axis] = orbits.frame[sets.members[first], axis] - momentum * per_sun


@kernel
def _look_back(orbits: Orbits, dt: float) -> None:
    """Set the terms at the end, with the plunging groups' true mean momenta."""
    members = orbits.members
    for i in range(1, len(members.mu)):
        _sample(orbits, i)
        for axis in range(3 if orbits.plunges[i] else 0):
            mean = orbits.before[i, axis] + members.mu[i] * members.position[i, axis] * (1 / dt)
            orbits.terms[i, MEAN_MOMENTUM + axis] = mean / orbits.inertia[i]


@kernel
def _jump_again(orbits: Orbits, sets: Sets, dt: float) -> None:
    """It makes up for what was foreseen wrongly. Then set the terms for the centre of mass."""
    members, per_sun = orbits.members, _per_sun(orbits.members, 0.0)
    _add_within_sets(orbits.terms, sets)
    for i in range(1, len(members.mu)):
        for axis in range(3):
            momentum = _of_others(orbits, i, MOMENTUM + axis) + orbits.expected[i, axis]
            jump = _of_others(orbits, i, MEAN_MOMENTUM + axis) - orbits.expected[i, axis]
            if orbits.plunges[i]:  # it leaves the frame as it would enter it backwards
                frame = -(momentum - _of_others(orbits, i, FORCE + axis) * (dt / 2)) * per_sun
                members.velocity[i, axis] += (frame - orbits.frame[i, axis]) / orbits.inertia[i]
            else:
                jump += momentum / 2
            members.position[i, axis] += jump * (per_sun * dt)
        _weigh(orbits, i)


@kernel
def _leave(orbits: Orbits, dt: float) -> None:
    """Back to the run's own coordinates, in which the centre of mass has gone straight on."""
    members, sun, totals = orbits.members, orbits.sun, orbits.totals
    absorb(members, SUN, totals[SWALLOWED], totals[SWALLOWED_RADIUS3])
    per_all, per_sun = _per_sun(members, totals[WEIGHT]), _per_sun(members, 0.0)
    for axis in range(3):
        bulk = sun[SUN_VELOCITY, axis] - sun[RECOIL, axis]
        moved = sun[OFFSET, axis] - totals[MOMENT + axis] * per_all + bulk * dt
        members.position[SUN, axis] = sun[SUN_POSITION, axis] + moved
        members.velocity[SUN, axis] = bulk - totals[MOTION + axis] * per_sun
        sun[IMPULSE, axis] += totals[MOTION + axis]
        for i in range(1, len(members.mu)):
            members.position[i, axis] += members.position[SUN, axis]
            members.velocity[i, axis] += bulk
