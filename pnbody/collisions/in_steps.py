"""The collisions of a run: settling them before each step, and keeping their books."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Self

import numpy as np

from pnbody.clock import Clock
from pnbody.collisions.collider import Collider
from pnbody.collisions.ledger import Ledger, table_rows
from pnbody.collisions.rules import Rules
from pnbody.errors import InputError, RunError
from pnbody.gravity import Gravity
from pnbody.integrators import state as states
from pnbody.integrators.state import State
from pnbody.settings import Settings
from pnbody.stepping import Stepper

# A stepper that can stop anywhere closes in on a contact, since bodies do not keep to straight paths.
APPROACH = 0.9  # of the time to contact, in each step
ARRIVED = 1e-6  # of a whole step


class Collisions:
    """Every method is collective."""

    def __init__(self, collider: Collider) -> None:
        self.collider, self.ledger = collider, Ledger()
        self._latest: tuple[np.ndarray, int, float] | None = None  # events, their step, and its start

    @classmethod
    def of(cls, settings: Settings, gravity: Gravity, forces: states.Gravity) -> Self | None:
        rules, exact = Rules.of(settings), forces if gravity.method == "direct" else None
        return cls(Collider(gravity.world, rules, gravity.G, gravity.kernel, exact)) if rules.reach else None

    def check(self, state: State, stepper: Stepper, clock: Clock) -> None:
        """Refuse a start at which too many bodies touch."""
        self.collider.time_to_contact(state, stepper.coming_step(clock, None) * ARRIVED)

    def before_step(
        self, state: State, stepper: Stepper, clock: Clock, end: Fraction | None
    ) -> Fraction | None:
        """Settle the coming step's contacts. Return the time that it must not pass."""
        try:
            span = stepper.coming_step(clock, end)
            if not stepper.stops_anywhere:
                self._settle(state, stepper, clock, span)
                return end
            delay, self._latest = self.collider.time_to_contact(state, span), None
            if delay <= ARRIVED * span:
                self._settle(state, stepper, clock, 2 * ARRIVED * span)
                span = stepper.coming_step(clock, end)
                delay = self.collider.time_to_contact(state, span)
        except InputError as error:
            raise RunError(f"In the step from t = {float(clock.now):.9g}: {error}") from error
        step = max(APPROACH * delay, ARRIVED * span)
        return clock.now + Fraction(step) if step < span else end

    def preview(self, state: State, span: float) -> State:
        """A copy of the state as a step of this length will leave from it. Nothing is booked."""
        forces = state.forces
        forces = replace(forces, acceleration=forces.acceleration.copy(), potential=forces.potential.copy())
        copy = State(state.bodies.map(np.copy), forces)
        self.collider.settle(copy, span)
        return copy

    def latest_rows(self) -> Iterator[tuple] | None:
        """The last step's rows of collisions.csv, on rank 0. None on all ranks if it had none."""
        return table_rows(self.collider.world, *self._latest) if self._latest else None

    def _settle(self, state: State, stepper: Stepper, clock: Clock, span: float) -> None:
        events, taken = self.collider.settle(state, span)
        self._latest = None
        if taken.merges or taken.bounces:
            self._latest, self.ledger = (events, clock.steps + 1, float(clock.now)), self.ledger.plus(taken)
            stepper.adopt(state)
