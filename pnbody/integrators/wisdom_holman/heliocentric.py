"""The kick and the drift, in democratic heliocentric coordinates (Duncan, Levison & Lee 1998).

Positions are relative to the sun, and velocities to the centre of mass. A group, which is a lone body or a
set in an encounter, drifts with the sun exactly as if the two were alone (Hernandez & Dehnen 2017). The
other groups move the sun too, and so displace it by a jump before the drift and one after.

Near a close pericentre a jump would change an orbit. So a plunging group takes none, and drifts in a frame
that moves with the sun. Its own momentum changes too fast to sample, so the others feel its mean.

Python runs `drift` on any ranks, and numba compiles it for a few bodies: only their sums differ.
"""

import math

import numpy as np

from pnbody.backends.compiling import either, inlined, kernel
from pnbody.integrators import kepler
from pnbody.integrators.encounters.close import Close, move_sets
from pnbody.integrators.encounters.members import NOBODY, SUN, add_pair, clear
from pnbody.integrators.encounters.sets import FIRST_MEMBER, FIRST_TRACER, Sets, add_near_pairs
from pnbody.integrators.wisdom_holman.about_sun import AboutSun
from pnbody.integrators.wisdom_holman.coordinates import enter, leave, weigh
from pnbody.integrators.wisdom_holman.orbits import (
    FORCE,
    MEAN_MOMENTUM,
    MOMENTUM,
    SUN_KICK,
    Orbits,
    Share,
    add_terms,
    add_within_sets,
    of_others,
    per_mass,
)


@kernel
def kick(orbits: Orbits, sets: Sets, dt: float) -> None:
    """By all the acceleration but that from the sun and from near pairs."""
    members, kicks = orbits.members, orbits.kicks
    clear(len(kicks), kicks, None)
    for i in range(1, len(kicks)):
        add_pair(members, SUN, i, members.position, None, kicks, None)
    add_near_pairs(members, sets, kicks, None)
    for i in range(len(kicks)):
        for axis in range(3):
            far = orbits.sun[SUN_KICK, axis] if i == SUN else orbits.acceleration[i, axis] - kicks[i, axis]
            kicks[i, axis] = far
            members.velocity[i, axis] += far * dt


@either
def drift(orbits: Orbits, sets: Sets, close: Close, near: AboutSun, dt: float, share: Share | int) -> float:
    """Return the `orbit_rate2` of the fastest group at the start. Collective."""
    rate2 = enter(orbits, sets, dt, share)
    _foresee(orbits, dt)
    add_terms(orbits, share)
    _jump_and_drift(orbits, sets, near.sun_velocity, dt)
    move_sets(orbits.members, sets, close, near, dt)
    _look_back(orbits, dt)
    add_terms(orbits, share)
    _jump_again(orbits, sets, dt)
    add_terms(orbits, share)
    leave(orbits, dt)
    return rate2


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


@kernel
def _jump_and_drift(orbits: Orbits, sets: Sets, sun_velocity: np.ndarray, dt: float) -> None:
    """The lone bodies drift. The sets are only made ready to."""
    members, lanes, count, per_sun = orbits.members, orbits.lanes, 0, per_mass(orbits.members, 0.0)
    add_within_sets(orbits.terms, sets)
    for i in range(1, len(members.mu)):
        for axis in range(3):
            orbits.expected[i, axis] = of_others(orbits, i, MEAN_MOMENTUM + axis)
            momentum, frame = of_others(orbits, i, MOMENTUM + axis) + orbits.expected[i, axis], 0.0
            if orbits.plunges[i]:
                frame = -(momentum + of_others(orbits, i, FORCE + axis) * (dt / 2)) * per_sun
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
            sun_velocity[s, axis] = orbits.frame[sets.members[first], axis] - momentum * per_sun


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
    members, per_sun = orbits.members, per_mass(orbits.members, 0.0)
    add_within_sets(orbits.terms, sets)
    for i in range(1, len(members.mu)):
        for axis in range(3):
            momentum = of_others(orbits, i, MOMENTUM + axis) + orbits.expected[i, axis]
            jump = of_others(orbits, i, MEAN_MOMENTUM + axis) - orbits.expected[i, axis]
            if orbits.plunges[i]:  # it leaves the frame as it would enter it backwards
                frame = -(momentum - of_others(orbits, i, FORCE + axis) * (dt / 2)) * per_sun
                members.velocity[i, axis] += (frame - orbits.frame[i, axis]) / orbits.inertia[i]
            else:
                jump += momentum / 2
            members.position[i, axis] += jump * (per_sun * dt)
        weigh(orbits, i)
