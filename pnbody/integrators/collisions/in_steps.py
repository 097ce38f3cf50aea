"""The collisions of a run: settling them before each step, and keeping their ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Self

import numpy as np

from pnbody.core.clock import Clock
from pnbody.gravity.force_model import ForceModel, within_step
from pnbody.integrators.collisions import tides
from pnbody.integrators.collisions.collider import Collider, Evaluate
from pnbody.integrators.collisions.ledger import Ledger, table_rows
from pnbody.integrators.collisions.rules import Rules
from pnbody.integrators.collisions.search import Search
from pnbody.integrators.integrator import Integrator
from pnbody.integrators.state import State

# Closing in on a contact costs a few steps, so only an integrator that can stop anywhere does it in a crowd.
MOST_AWAITED = 8  # bodies that have a contact within one step
LEAST_STEP = 1e-6  # of a whole one, where time must move on: as for a body that is trapped between two others


class Collisions:
    """Every method is collective."""

    def __init__(self, collider: Collider) -> None:
        self.collider, self.ledger = collider, Ledger()
        self._latest: list[np.ndarray] = []  # the events of a step
        self._step = 0, 0.0  # its number and its start

    @classmethod
    def of(cls, rules: Rules, model: ForceModel) -> Self | None:
        gravity = model.gravity
        exact = model.evaluate if gravity.method == "direct" else None
        return cls(Collider(gravity.world, rules, model, exact)) if rules.reach or rules.on_touch else None

    def check(self, state: State, integrator: Integrator, clock: Clock) -> None:
        """Refuse a start at which too many bodies touch."""
        self.collider.time_to_contact(state, integrator.coming_step(clock, None) * LEAST_STEP)

    def before_step(
        self, state: State, integrator: Integrator, clock: Clock, end: Fraction | None
    ) -> Fraction | None:
        """Settle the coming step's contacts. Return the time that it must not pass."""
        self._latest, self._step = [], (clock.steps + 1, float(clock.now))
        if integrator.settles_collisions:
            return end
        with within_step(clock.now):
            setup = integrator.setup
            if not integrator.takes_dt or (setup.suits_one_rank and not setup.dt):
                return self._close_in(state, integrator, clock, end)
            self._settle(state, integrator, integrator.coming_step(clock, end))
            return end

    def among(
        self,
        state: State,
        is_fast: np.ndarray,
        is_coarse: np.ndarray,
        clock: Clock,
        elapsed: float,
        span: float,
        is_real: bool,
        exact: Evaluate | None,
    ) -> np.ndarray:
        """Settle a block step's contacts, unless one involves a body whose path bends within it.

        Then all that have contacts must take shorter steps. So must a few whose contacts are still some way
        off, if the step `is_coarse` for them. Return which of the rows as they were must.
        `exact` gives the forces among just these bodies, if it can do so exactly.
        """
        world = self.collider.world
        with within_step(clock.now):
            search = Search(world, state, self.collider.rules, span)
            found = search.first_contacts()
            involved = found["one"]["row"]
            is_early = is_coarse[involved] & (found["delay"] > 0)
            contacts, bending, early = world.sum([len(involved), is_fast[involved].sum(), is_early.sum()])
            if bending or (early and contacts <= MOST_AWAITED):
                is_fast[involved] = True
            elif contacts:
                events, taken = replace(self.collider, exact_gravity=exact).settle(state, span, search)
                events["delay"] += elapsed
                if is_real:
                    self._record(events, taken)
        return is_fast

    def take(self, events: np.ndarray, step: int, began: float) -> Ledger:
        """This rank's events of a step, which the integrator has settled itself. Return what all took."""
        self._step, taken = (step, began), Ledger.of(self.collider.world, events)
        self._record(events, taken)
        return taken

    @contextmanager
    def in_tide(self, split: tides.Split) -> Iterator[None]:
        """While a block step's fast bodies move on their own."""
        merges, recorded = self.ledger.merges, len(self._latest)
        yield
        if self.ledger.merges > merges:
            energy = tides.of_slow_bodies(split, np.concatenate(self._latest[recorded:]))
            self.ledger = self.ledger.plus(Ledger(energy=energy))

    def latest_rows(self) -> Iterator[tuple] | None:
        """The last step's rows of collisions.csv, on rank 0. None on all ranks if it had none."""
        if not self._latest:
            return None
        return table_rows(self.collider.world, np.concatenate(self._latest), *self._step)

    def _close_in(
        self, state: State, integrator: Integrator, clock: Clock, end: Fraction | None
    ) -> Fraction | None:
        """Settle the pairs that touch now, and end the step before any others can."""
        span = integrator.coming_step(clock, end)
        delay, awaited = self.collider.time_to_contact(state, span)
        if integrator.takes_dt and awaited > MOST_AWAITED:
            self._settle(state, integrator, span)
            return end
        if not delay:
            self._settle(state, integrator, 0.0, self.collider.along_curves(state, 0.0))
            span = integrator.coming_step(clock, end)
            delay = self.collider.time_to_contact(state, span)[0] or LEAST_STEP * span
        if clock.is_at_snapshot():  # or the next moment would count as that snapshot's too
            delay = max(delay, min(2 * float(clock.sliver), LEAST_STEP * span))
        return clock.now + Fraction(delay) if delay < span else end

    def _settle(
        self, state: State, integrator: Integrator, span: float, search: Search | None = None
    ) -> None:
        events, taken = self.collider.settle(state, span, search)
        self._record(events, taken)
        if taken.merges:  # a bounce changes velocities in place, so the integrator keeps its low-order bits
            integrator.start(state)

    def _record(self, events: np.ndarray, taken: Ledger) -> None:
        if taken.merges or taken.bounces:
            self._latest.append(events)
            self.ledger = self.ledger.plus(taken)
