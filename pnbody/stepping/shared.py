"""Steps that all ranks take together, one at a time. Every method is collective."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Protocol

import numpy as np

from pnbody.clock import Clock
from pnbody.dynamics import Dynamics
from pnbody.formats.contents import Memory
from pnbody.integrators.schemes import SCHEMES
from pnbody.integrators.state import Gravity, State
from pnbody.integrators.step_rule import Brake, braked, foreseen, needs, step_of
from pnbody.settings import Settings
from pnbody.stepping.changing_fields import is_resolved


class Contacts(Protocol):
    def among(
        self,
        state: State,
        is_fast: np.ndarray,
        clock: Clock,
        elapsed: float,
        span: float,
        is_real: bool,
        exact: Gravity | None,
    ) -> np.ndarray: ...


class Stepper(ABC):
    longest_stride = 1  # the most steps that `advance` may take at once, and still return within a moment
    stops_anywhere = False  # whether a step can be cut short at no loss of accuracy
    books_fields = False  # whether it books what outside fields give, and better than the trapezium rule
    settles_collisions = False  # whether it does so within its steps

    def __init__(
        self, settings: Settings, dynamics: Dynamics, brake: Brake, collisions: Contacts | None
    ) -> None:
        self.settings, self.dynamics, self.brake, self.collisions = settings, dynamics, brake, collisions
        self.world, self.G, self.outside = dynamics.gravity.world, dynamics.gravity.G, dynamics.outside
        self.evaluations: float = 0  # of the forces on all bodies, so far
        self.safe = self.braking = math.inf  # the longest steps that the last state and the brake allowed

    def adopt(self, state: State) -> None:  # noqa: B027
        """Start from these bodies: at first, and whenever something else has changed them."""

    def memory(self) -> Memory:
        return Memory({"evaluations": self.evaluations, "safe": self.safe, "braking": self.braking}, {})

    def recall(self, state: State, memory: Memory) -> None:
        """In place of `adopt`. The memory's rows are the state's."""
        self.evaluations, self.braking = memory.values["evaluations"], memory.values["braking"]
        self.safe = memory.values.get("safe", math.inf)
        self.adopt(state)

    def prepare(self, state: State, clock: Clock, end: Fraction | None) -> None:
        """Shorten the coming step, unless it is fixed, until it resolves the fields' changes in time."""
        while not self.settings.dt and not is_resolved(
            self.outside, state, clock, float(clock.now), self.coming_step(clock, end)
        ):
            clock.follow(float(clock.dt / 2))

    @abstractmethod
    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        """Take from 1 to `most` steps. Only a single step may pass a snapshot's time."""

    def follow(self, state: State, clock: Clock, change: float, allowed: float) -> None:  # noqa: B027
        """Choose the next step, given the `change` of energy that `advance` made, and that `allowed`."""

    def coming_step(self, clock: Clock, end: Fraction | None) -> float:
        return float(clock.next_time(end) - clock.now)

    def snapshots_in_next_step(self, clock: Clock, end: Fraction | None) -> list[Fraction]:
        return list(clock.snapshots_before(clock.next_time(end)))

    def side_step(self, state: State, clock: Clock, dt: float) -> State:
        """A copy of the state, part of the way through the next step."""
        copy = state.copy()
        SCHEMES[self.settings.integrator].step(copy, dt, self.dynamics.forces)
        return copy


class SharedSteps(Stepper):
    _taken = 0.0  # the length of the last step

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        scheme, time = SCHEMES[self.settings.integrator], clock.next_time(end)
        self._taken = float(time - clock.now)
        scheme.step(state, self._taken, self.dynamics.forces)
        self.evaluations += scheme.evaluations
        clock.tick(time)

    def follow(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        if not self.settings.dt:
            rate, kick = needs(state, self.dynamics)
            before, self.safe = self.safe, step_of(rate, kick, self.brake.scale)
            ahead = foreseen(self.safe, before, self._taken)
            limit, self.braking = braked(self.braking, ahead, float(clock.dt), change, allowed, kick)
            clock.follow(limit)
