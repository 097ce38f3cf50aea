"""The near forces of a Wisdom-Holman step: a set and the sun, as an isolated system."""

from typing import NamedTuple, Self

import numpy as np

from pnbody.integrators.encounters.group import PAIRS, ROWS, Group, fastest_pair
from pnbody.integrators.encounters.members import SUN, Members, add_pair, clear
from pnbody.integrators.encounters.sets import Sets
from pnbody.integrators.few import ArrayOrNone, FewState
from pnbody.integrators.radau import Radau


class AboutSun(NamedTuple):
    """They are `NearForces`. Before and after, positions are relative to the sun."""

    group: Group
    sun_velocity: np.ndarray  # at the start, for each set

    @classmethod
    def beside(cls, members: Members, sets: Sets) -> Self:
        return cls(Group.beside(members, sets), np.empty_like(members.position))

    def pull(
        self, position: np.ndarray, offset: ArrayOrNone, acceleration: np.ndarray, potential: ArrayOrNone
    ) -> float:
        group = self.group
        clear(group.sizes[ROWS], acceleration, potential)
        for p in range(group.sizes[PAIRS]):
            add_pair(
                group.members, group.pairs[p, 0], group.pairs[p, 1], position, offset, acceleration, potential
            )
        if group.members.is_pinned:
            acceleration[SUN, 0] = acceleration[SUN, 1] = acceleration[SUN, 2] = 0.0
        return 0.0

    def open_set(self, s: int) -> None:
        members = self.group.members
        for axis in range(3):
            members.position[SUN, axis], members.velocity[SUN, axis] = 0.0, self.sun_velocity[s, axis]

    def next_step(self, few: FewState, radau: Radau) -> float:
        return fastest_pair(self.group, few, radau)[1]

    def close_set(self, few: FewState, radau: Radau) -> None:
        for k in range(1, len(few.position)):
            for axis in range(3):
                few.position[k, axis] -= few.position[SUN, axis]
