"""Room for one set while it moves, and what an integrator says of its near forces."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from pnbody.backends.compiling import inlined, interface
from pnbody.integrators.encounters.members import Members, softening2_of
from pnbody.integrators.encounters.sets import Sets
from pnbody.integrators.few import FewState, Pulling
from pnbody.integrators.radau import Radau
from pnbody.integrators.timestep import adaptive_step_of, pair_rate2

ROWS, PAIRS = range(2)  # the places of a group's sizes


class Group(NamedTuple):
    members: Members  # copies
    rows: np.ndarray  # where they come from
    pairs: np.ndarray  # of them, the lower first
    sizes: np.ndarray

    @classmethod
    def beside(cls, members: Members, sets: Sets) -> Self:
        empty = [np.empty_like(each) if isinstance(each, np.ndarray) else each for each in members]
        rows = np.empty(len(members.mu), np.int64)
        return cls(Members._make(empty), rows, np.empty_like(sets.pairs), np.zeros(2, np.int64))


@interface
class NearForces(Pulling, Protocol):
    """A named tuple, whose `pull` is within its group."""

    @property
    def group(self) -> Group: ...

    def open_set(self, s: int) -> None:
        """The members and pairs of the set with this number have just been put in the group."""

    def next_step(self, few: FewState, radau: Radau) -> float:
        """The longest that is accurate. It is also asked at the end, and may change the members."""

    def close_set(self, few: FewState, radau: Radau) -> None:
        """The members are about to be copied back."""


@inlined
def fastest_pair(group: Group, few: FewState, radau: Radau) -> tuple[int, float]:
    """Its number, or −1 if no pair moves; and the step that resolves it."""
    members, fastest, rate2 = group.members, -1, 0.0
    for p in range(group.sizes[PAIRS]):
        a, b = group.pairs[p, 0], group.pairs[p, 1]
        mu, softening2 = members.mu[a] + members.mu[b], softening2_of(members, a, b)
        own = pair_rate2(few, radau.position_low, a, b, mu, softening2, rate2)
        fastest, rate2 = fastest if own == rate2 else p, own
    return fastest, adaptive_step_of(rate2, radau.accuracy)
