"""Integrators that kick with the far forces, and leave near pairs to the drift. All is collective."""

from fractions import Fraction

import numpy as np

from pnbody.core.clock import Clock, collapse
from pnbody.core.errors import RunError
from pnbody.integrators.collisions.rules import Rules
from pnbody.integrators.encounters.close import SHORTEST
from pnbody.integrators.encounters.contacts import Contacts
from pnbody.integrators.encounters.members import NOBODY, SUN, Members
from pnbody.integrators.integrator import Integrator
from pnbody.integrators.state import State


class SplitSteps(Integrator):
    settles_collisions = has_steady_step = True

    def take_over(self, state: State) -> None:
        self._take_stock(state)

    def _take_stock(self, state: State) -> None:
        rules = self.collisions.collider.rules if self.collisions else Rules(0.0, 0.0)
        self.contacts = Contacts.of(rules, int(self.world.sum(len(state.bodies))))

    def _refuse_failure(self, time: Fraction, dt: float, collapsed: int) -> None:
        collapsed, events = self.world.sum([collapsed, self.contacts.total[0]]).tolist()
        if collapsed:
            raise collapse(time, SHORTEST * dt)
        if events > len(self.contacts.events):
            raise RunError(
                f"In the step from t = {float(time):.9g} there are {events:,} collisions, which is too many "
                "to list. Choose a smaller --dt."
            )

    def _apply_mergers(self, state: State, members: Members, origin: np.ndarray) -> None:
        """Drop the absorbed bodies from the state, and mend `origin` to suit."""
        own = np.flatnonzero(origin >= 0)
        state.bodies.mass[origin[own]], state.bodies.radius[origin[own]] = (
            members.mass[own],
            members.radius[own],
        )
        is_kept = np.empty(len(state.bodies), bool)
        is_kept[origin[own]] = members.absorbed_by[own] == NOBODY
        if self.world.sum(not is_kept.all()):
            state.keep(np.flatnonzero(is_kept))
            origin[own] = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[origin[own]]

    def _record(self, state: State, members: Members | None, clock: Clock, dt: float) -> None:
        """The collisions of the step that has just ended, on a rank that has the step's `members`."""
        if not self.collisions or not self.world.sum(count := int(self.contacts.total[0])):
            return
        events = self.contacts.events[:count].copy()
        if members is not None and members.sun == SUN:
            events["place"] += members.position[SUN] - np.outer(dt - events["delay"], members.velocity[SUN])
        if self.collisions.take(events, clock.steps, float(clock.now) - dt).merges:
            self.take_over(state)

    def _drop_absorbed(self, state: State, members: Members | None) -> None:
        """For `members` that are the state's own rows, on the rank that has any."""
        is_kept = np.empty(0, bool) if members is None else members.absorbed_by == NOBODY
        if self.collisions and self.world.sum(not is_kept.all()):
            state.keep(np.flatnonzero(is_kept))
