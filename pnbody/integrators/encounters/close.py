"""The motion of each set of encountering bodies, with the sun, as an isolated system: by Gauss-Radau steps.

A set's result depends on its own members alone, so every rank that holds one of them gets the same bits.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.integrators.encounters.contacts import (
    ARRIVED,
    TOUCHING,
    Contacts,
    collide,
    time_to_contact,
    touching_distance,
)
from pnbody.integrators.encounters.members import (
    NOBODY,
    SUN,
    Members,
    NearGravity,
    copy_member,
    send_away,
    softening2_of,
)
from pnbody.integrators.encounters.sets import FIRST_MEMBER, FIRST_PAIR, FIRST_TRACER, Sets, is_small
from pnbody.integrators.few import SPARE_TABLES, FewState
from pnbody.integrators.radau import INNER, LAST_STEP, LEFT, LEFT_LOW, Radau, radau_step
from pnbody.integrators.timestep import adaptive_step_of, pair_rate2

SHORTEST = 2.0**-56  # of the whole step: a pass so close costs all the energy's digits
MOST_STEPS = 1 << 26  # of one set in one step, which take minutes
# Steps are longer, and settle less, than under `adaptive`: the kicks' errors are far above round-off.
LONGER, SETTLED = 1.5, 1e-11
PAIRS, COLLAPSED = range(2)  # the tallies: of pair forces, and of sets whose step collapsed


class Close(NamedTuple):
    """Room for one system at a time."""

    members: Members
    rows: np.ndarray  # where its members come from
    place: np.ndarray  # the inverse of that
    pairs: np.ndarray
    acceleration: np.ndarray
    potential: np.ndarray
    spare: np.ndarray
    radau: Radau
    contacts: Contacts
    event: np.ndarray  # one, which may belong to another rank
    is_own: np.ndarray  # for each of all the rows: whether this rank wants its result
    tallies: np.ndarray

    @classmethod
    def beside(
        cls, members: Members, sets: Sets, contacts: Contacts, is_own: np.ndarray, accuracy: float
    ) -> Self:
        count = len(is_own)
        empty = Members._make(
            [np.empty_like(each) if isinstance(each, np.ndarray) else each for each in members]
        )
        rows, pairs = np.empty((2, count), np.int64), np.empty_like(sets.pairs)
        forces = np.empty((count, 3)), np.empty(count), np.empty((SPARE_TABLES, count, 3))
        radau = Radau.of(np.empty((count, 3)), np.empty((count, 3)), np.empty((count, 3 * INNER)), accuracy)
        event = np.empty(1, contacts.events.dtype)
        return cls._make(
            [empty, *rows, pairs, *forces, radau, contacts, event, is_own, np.zeros(2, np.int64)]
        )


@kernel
def move_sets(members: Members, sets: Sets, close: Close, sun_velocity: np.ndarray, dt: float) -> None:
    """Positions are relative to the sun, which starts with the velocity given for the set."""
    for s in range(sets.total[0]):
        first, tracer = sets.bounds[s, FIRST_MEMBER], sets.bounds[s, FIRST_TRACER]
        stop, is_wanted = sets.bounds[s + 1, FIRST_MEMBER], False
        for k in range(first, stop):
            is_wanted |= close.is_own[sets.members[k]]
        shared = (tracer if is_small(sets, s) else stop) - first
        close.rows[SUN] = SUN
        for k in range(shared):
            close.rows[1 + k] = sets.members[first + k]
        # First each tracer that goes apart, while the others are still at their start; and then those.
        for k in range(first + shared, stop + 1):
            is_apart = k < stop
            if is_apart:
                close.rows[1 + shared] = sets.members[k]
            if close.is_own[sets.members[k]] if is_apart else is_wanted and shared > 0:
                count, kept = 1 + shared + is_apart, 1 + shared * is_apart
                pairs = _load(members, sets, s, close, count, sun_velocity[s])
                _move(close, NearGravity(close.members, count, close.pairs[:pairs]), kept, dt)
                _unload(close, kept, count, members)


@inlined
def _load(members: Members, sets: Sets, s: int, close: Close, count: int, sun_velocity: np.ndarray) -> int:
    """Return the count of pairs."""
    own, pairs = close.members, 0
    for k in range(count):
        copy_member(members, close.rows[k], own, k)
        own.absorbed_by[k], close.place[close.rows[k]] = NOBODY, k
    for axis in range(3):
        own.position[SUN, axis], own.velocity[SUN, axis] = 0.0, sun_velocity[axis]
    if is_small(sets, s):
        for b in range(2, count):
            for a in range(1, b):
                close.pairs[pairs, 0], close.pairs[pairs, 1], pairs = a, b, pairs + 1
        return pairs
    for p in range(sets.bounds[s, FIRST_PAIR], sets.bounds[s + 1, FIRST_PAIR]):
        for side in range(2):
            close.pairs[pairs, side] = close.place[sets.pairs[p, side]]
        pairs += 1
    return pairs


@inlined
def _unload(close: Close, kept: int, count: int, members: Members) -> None:
    own = close.members
    for k in range(kept, count):
        row = close.rows[k]
        copy_member(own, k, members, row)
        for axis in range(3):
            members.position[row, axis] -= own.position[SUN, axis]
        if own.absorbed_by[k] != NOBODY:
            send_away(members, row, close.rows[own.absorbed_by[k]])


@inlined
def _move(close: Close, gravity: NearGravity, kept: int, dt: float) -> None:
    """The members before `kept` are copies, whose collisions with each other are reported elsewhere."""
    count, own, whole = gravity.rows, close.members, close.radau
    tables = own.position[:count], own.velocity[:count], close.acceleration[:count], close.potential[:count]
    few = FewState(*tables, close.spare)
    lows = whole.position_low[:count], whole.velocity_low[:count], whole.change[:count]
    radau = Radau(*lows, whole.times, whole.evaluations, whole.guess, LONGER * whole.accuracy, SETTLED)
    radau.times[LEFT], radau.times[LEFT_LOW], radau.evaluations[0] = dt, 0.0, 0
    _begin(few, gravity, radau)
    steps = 0
    while True:
        step = _longest_step(few, gravity, radau)
        if len(close.contacts.events):
            step = _touch(close, few, gravity, radau, kept, dt - radau.times[LEFT], step)
        if not radau.times[LEFT] > 0:
            break
        if not step >= SHORTEST * dt or steps == MOST_STEPS:
            close.tallies[COLLAPSED] += 1
            break
        radau_step(few, gravity, radau, step, None)
        steps += 1
    close.tallies[PAIRS] += radau.evaluations[0] * (2 * count + len(gravity.pairs))


@inlined
def _begin(few: FewState, gravity: NearGravity, radau: Radau) -> None:
    """With no memory of any step before."""
    radau.times[LAST_STEP] = 0.0
    for i in range(gravity.rows):
        for axis in range(3):
            radau.position_low[i, axis] = radau.velocity_low[i, axis] = 0.0
            for node in range(INNER):
                radau.change[i, axis, node] = 0.0
    gravity.pull(few.position, None, few.acceleration, few.potential)


@inlined
def _pair(gravity: NearGravity, p: int) -> tuple[int, int]:
    """The sun's pairs, and then the others."""
    if p < gravity.rows - 1:
        return SUN, p + 1
    return gravity.pairs[p + 1 - gravity.rows, 0], gravity.pairs[p + 1 - gravity.rows, 1]


@inlined
def _longest_step(few: FewState, gravity: NearGravity, radau: Radau) -> float:
    members, rate2 = gravity.members, 0.0
    for p in range(gravity.rows - 1 + len(gravity.pairs)):
        a, b = _pair(gravity, p)
        mu, softening2 = members.mu[a] + members.mu[b], softening2_of(members, a, b)
        rate2 = pair_rate2(few, radau.position_low, a, b, mu, softening2, rate2)
    return adaptive_step_of(rate2, radau.accuracy)


@kernel
def _touch(
    close: Close, few: FewState, gravity: NearGravity, radau: Radau, kept: int, elapsed: float, step: float
) -> float:
    """Settle the pairs that touch now, each once. Return the `step`, shortened so as to miss no contact."""
    members, contacts, longest = gravity.members, close.contacts, step
    for p in range(gravity.rows - 1 + len(gravity.pairs)):
        a, b = _pair(gravity, p)
        reach = touching_distance(contacts, members, a, b)
        if reach == 0 or members.mu[a] + members.mu[b] == 0:
            continue
        time = time_to_contact(few, radau.position_low, a, b, reach)
        if time < 0 or _overlaps(contacts, members, a, b):
            _settle(close, few, gravity, radau, a, b, elapsed)
            if b >= kept and close.is_own[close.rows[b]]:
                if contacts.total[0] < len(contacts.events):
                    contacts.events[contacts.total[0]] = close.event[0]
                contacts.total[0] += 1
            time = ARRIVED * longest  # and then look again, since other pairs have new paths too
        step = min(step, time)
    return step


@inlined
def _overlaps(contacts: Contacts, members: Members, a: int, b: int) -> bool:
    """Whether they merge even though they recede."""
    distance2 = 0.0
    for axis in range(3):
        distance2 += (members.position[a, axis] - members.position[b, axis]) ** 2
    merge = contacts.merge + contacts.merge_sized * (members.radius[a] + members.radius[b])
    return distance2 < merge * merge * (1 + TOUCHING)


@inlined
def _settle(
    close: Close, few: FewState, gravity: NearGravity, radau: Radau, a: int, b: int, elapsed: float
) -> None:
    event, before = close.event[0], _potential_energy(few, gravity)
    collide(close.contacts, gravity.members, a, b, event)
    _begin(few, gravity, radau)
    tidal = before - _potential_energy(few, gravity) - event["potential"]
    event["tidal"] = tidal if event["merges"] and math.isfinite(tidal) else 0.0
    event["delay"], event["round"] = elapsed, 0


@inlined
def _potential_energy(few: FewState, gravity: NearGravity) -> float:
    members, energy = gravity.members, 0.0
    gravity.pull(few.position, None, few.acceleration, few.potential)
    for i in range(gravity.rows):
        energy += members.mu[i] * few.potential[i]
    return energy / (2 * members.G)
