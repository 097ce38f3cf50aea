"""The tables of a Wisdom-Holman step, and sums over their rows and their groups. Row 0 is the sun."""

from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import compiled_form, inlined, kernel
from pnbody.integrators import kepler
from pnbody.integrators.encounters.contacts import Contacts
from pnbody.integrators.encounters.members import SUN, Members
from pnbody.integrators.encounters.sets import FIRST_MEMBER, FIRST_TRACER, Sets
from pnbody.integrators.wisdom_holman.approaches import (
    PATH_ROW,
    set_hill_factors,
    trace,
)
from pnbody.integrators.wisdom_holman.pericentres import plunging_distance
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

# A row of terms holds G m times some numbers. For the centre of mass: 1, r, v, and what the sun absorbs.
WEIGHT, MOMENT, MOTION, SWALLOWED, SWALLOWED_RADIUS3, TERMS = 0, 1, 4, 7, 8, 9
WOBBLE = SWALLOWED  # before the drift: (G m)² G M / |a|, which tells how fast it swings the sun about
# For the jumps: a resolved body's velocity and acceleration, and a plunging one's mean velocity.
MOMENTUM, FORCE, MEAN_MOMENTUM = 0, 3, 6
# The rows of `Orbits.sun`: its state; the centre of mass's offset from it, and its velocity relative to that;
# G times the impulse that a pinned one has given in the drift; and its own acceleration by external fields.
SUN_POSITION, SUN_VELOCITY, OFFSET, RECOIL, GIVEN, SUN_KICK = range(6)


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
    terms: np.ndarray
    totals: np.ndarray
    drifting: np.ndarray  # the rows that have a lane
    lanes: np.ndarray

    @classmethod
    def of(cls, members: Members, acceleration: np.ndarray, accuracy: float) -> Self:
        count = len(acceleration)
        hill, inertia = np.empty((2, count))
        set_hill_factors(members, hill)
        (needs_a_set, plunges), (kicks, *vectors) = np.zeros((2, count), bool), np.zeros((5, count, 3))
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


def add_terms(orbits: Orbits, share: Share | int) -> None:
    """Set the totals. Collective."""
    assert isinstance(share, Share)
    orbits.totals[:] = exact_sum(share.world, orbits.terms[share.rows])


@compiled_form(add_terms)
def _add_terms(orbits: Orbits, share: int) -> None:
    for column in range(TERMS):
        total = 0.0
        for i in range(1, share):
            total += orbits.terms[i, column]
        orbits.totals[column] = total


@inlined
def add_within_sets(terms: np.ndarray, sets: Sets) -> None:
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
def per_mass(members: Members, others: float) -> float:
    """1 / (G M), with these others' G m."""
    return 0.0 if members.is_pinned else 1 / (members.mu[SUN] + others)


@inlined
def of_others(orbits: Orbits, i: int, column: int) -> float:
    """The sum over the other groups, once each row has its own group's."""
    return orbits.totals[column] - orbits.terms[i, column]
