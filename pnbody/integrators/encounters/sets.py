"""Sets of bodies that near pairs connect, by union-find.

The rows have the bodies with mass first, and the pairs are in order. A set's members and pairs keep those
orders, so its sums do not depend on which other rows there are.
"""

from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, inlined_kernel, kernel
from pnbody.integrators.encounters.members import NOBODY, Members, add_pair
from pnbody.integrators.few import ArrayOrNone

# With no more that have mass, all a set's pairs are near, since a deflection may bring any two together;
# and each of its tracers takes its own steps, beside a copy of the others.
SMALL_SET = 8
FIRST_MEMBER, FIRST_TRACER, FIRST_PAIR = range(3)  # the places in a set's row


class Sets(NamedTuple):
    total: np.ndarray  # one number
    set_of: np.ndarray  # for each row; `NOBODY` outside the sets
    members: np.ndarray  # rows, set by set
    pairs: np.ndarray  # of rows, the lower first; set by set
    bounds: np.ndarray  # for each set, and one more for the ends
    filled: np.ndarray  # scratch

    @classmethod
    def with_room(cls, rows: int, pairs: int) -> Self:
        shapes = rows, rows, (pairs + SMALL_SET * rows, 2), (rows + 1, 3), (rows + 1, 3)
        return cls(np.zeros(1, np.int64), *(np.empty(shape, np.int64) for shape in shapes))

    @property
    def most_with_mass(self) -> int:
        bounds = self.bounds[: self.total[0]]
        return int((bounds[:, FIRST_TRACER] - bounds[:, FIRST_MEMBER]).max(initial=0))


@inlined
def count_pairs(sets: Sets) -> int:
    return sets.bounds[sets.total[0], FIRST_PAIR]


@inlined_kernel
def add_near_pairs(members: Members, sets: Sets, acceleration: np.ndarray, potential: ArrayOrNone) -> None:
    for p in range(count_pairs(sets)):
        add_pair(members, sets.pairs[p, 0], sets.pairs[p, 1], members.position, None, acceleration, potential)


@kernel
def join(sets: Sets, pairs: np.ndarray, mass: np.ndarray, needs_a_set: np.ndarray) -> None:
    """Make the sets. A row that `needs_a_set` and has no pair is in one of its own."""
    sets.total[0] = number_sets(sets.set_of, pairs, needs_a_set)
    count, bounds, filled = sets.total[0], sets.bounds, sets.filled
    for s in range(count + 1):
        filled[s, FIRST_MEMBER] = filled[s, FIRST_TRACER] = filled[s, FIRST_PAIR] = 0
    for i in range(len(mass)):
        if sets.set_of[i] != NOBODY:
            filled[sets.set_of[i], FIRST_MEMBER if mass[i] > 0 else FIRST_TRACER] += 1
    for p in range(len(pairs)):
        filled[sets.set_of[pairs[p, 0]], FIRST_PAIR] += 1

    member = pair = 0
    for s in range(count + 1):
        heavy, tracers, listed = filled[s, FIRST_MEMBER], filled[s, FIRST_TRACER], filled[s, FIRST_PAIR]
        for place, start in enumerate((member, member + heavy, pair)):
            bounds[s, place] = filled[s, place] = start
        member += heavy + tracers
        pair += listed if heavy > SMALL_SET else heavy * (heavy - 1) // 2 + heavy * tracers
    for i in range(len(mass)):
        if sets.set_of[i] != NOBODY:
            sets.members[_taken(filled, sets.set_of[i], FIRST_MEMBER if mass[i] > 0 else FIRST_TRACER)] = i
    _list_pairs(sets, pairs)


@inlined
def is_small(sets: Sets, s: int) -> bool:
    return sets.bounds[s, FIRST_TRACER] - sets.bounds[s, FIRST_MEMBER] <= SMALL_SET


@kernel
def number_sets(above: np.ndarray, pairs: np.ndarray, needs_a_set: np.ndarray) -> int:
    """Give each row its set's number, and count those. Meanwhile it points to a lower row, or to itself."""
    for i in range(len(above)):
        above[i] = i if needs_a_set[i] else NOBODY
    for p in range(len(pairs)):
        a, b = _lowest(above, pairs[p, 0]), _lowest(above, pairs[p, 1])
        above[max(a, b)] = min(a, b)
    count = 0
    for i in range(len(above)):
        if above[i] == i:
            above[i], count = count, count + 1
        elif above[i] != NOBODY:
            above[i] = above[above[i]]
    return count


@inlined
def _lowest(above: np.ndarray, row: int) -> int:
    if above[row] == NOBODY:
        above[row] = row
    while above[row] != row:
        above[row] = above[above[row]]
        row = above[row]
    return row


@inlined
def _list_pairs(sets: Sets, pairs: np.ndarray) -> None:
    bounds = sets.bounds
    for p in range(len(pairs)):
        own = sets.set_of[pairs[p, 0]]
        if not is_small(sets, own):
            place = _taken(sets.filled, own, FIRST_PAIR)
            sets.pairs[place, 0], sets.pairs[place, 1] = pairs[p, 0], pairs[p, 1]
    for s in range(sets.total[0]):
        for b in range(bounds[s, FIRST_MEMBER], bounds[s + 1, FIRST_MEMBER] if is_small(sets, s) else 0):
            for a in range(bounds[s, FIRST_MEMBER], min(b, bounds[s, FIRST_TRACER])):
                place = _taken(sets.filled, s, FIRST_PAIR)
                sets.pairs[place, 0], sets.pairs[place, 1] = sets.members[a], sets.members[b]


@inlined
def _taken(filled: np.ndarray, s: int, kind: int) -> int:
    """A set's next free place."""
    filled[s, kind] += 1
    return filled[s, kind] - 1
