"""The collisions of a run: settling them before each step, and keeping their ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Self

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.clock import Clock
from pnbody.gravity.force_model import ForceModel, within_step
from pnbody.integrators.collisions import tides
from pnbody.integrators.collisions.collider import Collider, Evaluate
from pnbody.integrators.collisions.ledger import Ledger, table_rows
from pnbody.integrators.collisions.rules import Rules
from pnbody.integrators.collisions.search import Search
from pnbody.integrators.integrator import Integrator
from pnbody.integrators.state import State

# An integrator that can stop anywhere closes in on a contact, since bodies do not keep to straight paths.
APPROACH = 0.9  # of the time to contact, in each step
ARRIVED = 1e-6  # of a whole step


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
        self.collider.time_to_contact(state, integrator.coming_step(clock, None) * ARRIVED)

    def before_step(
        self, state: State, integrator: Integrator, clock: Clock, end: Fraction | None
    ) -> Fraction | None:
        """Settle the coming step's contacts. Return the time that it must not pass."""
        self._latest, self._step = [], (clock.steps + 1, float(clock.now))
        if integrator.has_individual_steps:
            return end
        with within_step(clock.now):
            span = integrator.coming_step(clock, end)
            if integrator.takes_dt:
                self._settle(state, integrator, span)
                return end
            delay = self.collider.time_to_contact(state, span)
            if delay <= ARRIVED * span:
                self._settle(state, integrator, 2 * ARRIVED * span)
                span = integrator.coming_step(clock, end)
                delay = self.collider.time_to_contact(state, span)
        step = max(APPROACH * delay, ARRIVED * span)
        return clock.now + Fraction(step) if step < span else end

    def among(
        self,
        state: State,
        is_fast: np.ndarray,
        clock: Clock,
        elapsed: float,
        span: float,
        is_real: bool,
        exact: Evaluate | None,
    ) -> np.ndarray:
        """Settle a block step's contacts, unless one involves a body whose path bends within it.

        Then all that have contacts must take shorter steps. Return which of the rows as they were must.
        `exact` gives the forces among just these bodies, if it can do so exactly.
        """
        world = self.collider.world
        with within_step(clock.now):
            search = Search(world, state, self.collider.rules, span)
            involved = search.first_contacts()["one"]["row"]
            contacts, bending = world.sum([len(involved), is_fast[involved].sum()])
            if bending:
                is_fast[involved] = True
            elif contacts:
                events, taken = replace(self.collider, exact_gravity=exact).settle(state, span, search)
                events["delay"] += elapsed
                if is_real:
                    self._record(events, taken)
        return is_fast

    @contextmanager
    def in_tide(self, fast: Bodies, pull: np.ndarray, dt: float) -> Iterator[None]:
        """While a block step's `fast` bodies move on their own, after half a kick by the others' `pull`."""
        start, merges, recorded = fast.map(np.copy), self.ledger.merges, len(self._latest)
        yield
        if self.ledger.merges > merges:
            events = np.concatenate(self._latest[recorded:])
            energy = tides.of_slower_bodies(self.collider.world, start, pull, dt, events)
            self.ledger = self.ledger.plus(Ledger(energy=energy))

    def latest_rows(self) -> Iterator[tuple] | None:
        """The last step's rows of collisions.csv, on rank 0. None on all ranks if it had none."""
        if not self._latest:
            return None
        return table_rows(self.collider.world, np.concatenate(self._latest), *self._step)

    def _settle(self, state: State, integrator: Integrator, span: float) -> None:
        events, taken = self.collider.settle(state, span)
        self._record(events, taken)
        if taken.merges:  # a bounce changes velocities in place, so the integrator keeps its low-order bits
            integrator.start(state)

    def _record(self, events: np.ndarray, taken: Ledger) -> None:
        if taken.merges or taken.bounces:
            self._latest.append(events)
            self.ledger = self.ledger.plus(taken)
