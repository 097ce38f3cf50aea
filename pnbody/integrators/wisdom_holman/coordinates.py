"""Into democratic heliocentric coordinates and out again. On the way in, each orbit is classified."""

import math

from pnbody.backends.compiling import either, inlined, kernel
from pnbody.integrators import kepler
from pnbody.integrators.encounters.contacts import absorb
from pnbody.integrators.encounters.members import SUN
from pnbody.integrators.encounters.sets import FIRST_MEMBER, Sets
from pnbody.integrators.timestep import orbit_rate2
from pnbody.integrators.wisdom_holman.approaches import PER_R
from pnbody.integrators.wisdom_holman.orbits import (
    GIVEN,
    MOMENT,
    MOTION,
    OFFSET,
    RECOIL,
    SUN_KICK,
    SUN_POSITION,
    SUN_VELOCITY,
    SWALLOWED,
    SWALLOWED_RADIUS3,
    WEIGHT,
    WOBBLE,
    Orbits,
    Share,
    add_terms,
    add_within_sets,
    of_others,
    per_mass,
)
from pnbody.integrators.wisdom_holman.pericentres import (
    WITHIN_A_STEP,
    minds_jumps,
    pericentre,
    plunging_distance,
)

COMPACT = 0.3  # of a body's distance from the sun: the most that from its group's centre


@either
def enter(orbits: Orbits, sets: Sets, dt: float, share: Share | int) -> float:
    """Change to these coordinates, and return what `drift` does. Collective."""
    _centre_on_sun(orbits)
    add_terms(orbits, share)
    return _classify(orbits, sets, dt)


@inlined
def weigh(orbits: Orbits, i: int) -> None:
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
        weigh(orbits, i)
        u, v, w = members.velocity[i, 0], members.velocity[i, 1], members.velocity[i, 2]
        typical2 = abs(2 * members.mu[SUN] * orbits.paths[i, PER_R] - (u * u + v * v + w * w))
        orbits.terms[i, WOBBLE] = members.mu[i] * members.mu[i] * typical2


@kernel
def _classify(orbits: Orbits, sets: Sets, dt: float) -> float:
    """Make the velocities barycentric, and tell which groups plunge. A row's lane gets its group's orbit."""
    members, sun, totals, lanes = orbits.members, orbits.sun, orbits.totals, orbits.lanes
    per_all, per_sun, rate2 = per_mass(members, totals[WEIGHT]), per_mass(members, 0.0), 0.0
    for axis in range(3):
        sun[OFFSET, axis], sun[RECOIL, axis] = (
            totals[MOMENT + axis] * per_all,
            -totals[MOTION + axis] * per_all,
        )
        sun[GIVEN, axis] = -totals[MOTION + axis]
    add_within_sets(orbits.terms, sets)
    usual_dt = dt / min(orbits.accuracy, 1.0)  # so that a shorter step makes every error smaller
    inner = plunging_distance(members.mu[SUN], usual_dt)
    for i in range(1, len(members.mu)):
        weight, r2, eta, speed2, kick2 = orbits.terms[i, WEIGHT], 0.0, 0.0, 0.0, 0.0
        per_weight, orbits.inertia[i] = 1 / weight if weight > 0 else 0.0, 1 + weight * per_sun
        is_compact = weight > 0 and _is_beside_centre(orbits, i, per_weight)
        for axis in range(3):
            x, v = members.position[i, axis], members.velocity[i, axis]
            members.velocity[i, axis], orbits.jump[i, axis] = v + sun[RECOIL, axis], 0.0
            if is_compact:
                x, v = (
                    orbits.terms[i, MOMENT + axis] * per_weight,
                    orbits.terms[i, MOTION + axis] * per_weight,
                )
            lanes[kepler.POSITION + axis, i] = x
            lanes[kepler.VELOCITY + axis, i] = (v + sun[RECOIL, axis]) * orbits.inertia[i]
            r2, eta, speed2 = r2 + x * x, eta + x * v, speed2 + v * v
            kick2 += (orbits.kicks[i, axis] - sun[SUN_KICK, axis]) ** 2
        mu, per_r = members.mu[SUN] * orbits.inertia[i], 1 / math.sqrt(r2)
        per_a, wobble2 = 2 * per_r - speed2 / mu, of_others(orbits, i, WOBBLE) * per_sun * per_sun
        q = pericentre(mu, r2 * speed2 - eta * eta, per_a)
        orbits.plunges[i] = q < inner or minds_jumps(q, mu, wobble2, usual_dt)
        rate2 = max(rate2, orbit_rate2(mu, per_r, per_a, math.sqrt(kick2)))
    _plunge_together(orbits, sets, inner)
    return rate2


@inlined
def _is_beside_centre(orbits: Orbits, i: int, per_weight: float) -> bool:
    """Whether its group's centre of mass has an orbit like its own. That of a whole ring has not."""
    apart2 = 0.0
    for axis in range(3):
        apart2 += (orbits.members.position[i, axis] - orbits.terms[i, MOMENT + axis] * per_weight) ** 2
    return apart2 * orbits.paths[i, PER_R] ** 2 < COMPACT * COMPACT


@inlined
def _plunge_together(orbits: Orbits, sets: Sets, inner: float) -> None:
    """A set also plunges while any of its members is near the sun."""
    for s in range(sets.total[0]):
        rows, plunges = sets.members[sets.bounds[s, FIRST_MEMBER] : sets.bounds[s + 1, FIRST_MEMBER]], False
        for i in rows:
            plunges |= orbits.plunges[i] | (orbits.paths[i, PER_R] * inner * WITHIN_A_STEP > 1)
        for i in rows:
            orbits.plunges[i] = plunges


@kernel
def leave(orbits: Orbits, dt: float) -> None:
    """Back to the run's own coordinates, in which the centre of mass has gone straight on."""
    members, sun, totals = orbits.members, orbits.sun, orbits.totals
    absorb(members, SUN, totals[SWALLOWED], totals[SWALLOWED_RADIUS3])
    per_all, per_sun = per_mass(members, totals[WEIGHT]), per_mass(members, 0.0)
    for axis in range(3):
        bulk = sun[SUN_VELOCITY, axis] - sun[RECOIL, axis]
        moved = sun[OFFSET, axis] - totals[MOMENT + axis] * per_all + bulk * dt
        members.position[SUN, axis] = sun[SUN_POSITION, axis] + moved
        members.velocity[SUN, axis] = bulk - totals[MOTION + axis] * per_sun
        sun[GIVEN, axis] += totals[MOTION + axis]
        for i in range(1, len(members.mu)):
            members.position[i, axis] += members.position[SUN, axis]
            members.velocity[i, axis] += bulk
