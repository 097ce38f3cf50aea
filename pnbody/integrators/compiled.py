"""Runs of equal steps for a few bodies, compiled for each `Scheme`."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.core.bodies import Bodies
from pnbody.core.clock import Clock
from pnbody.integrators.few import FewGravity, FewState, pull
from pnbody.integrators.integrator import Setup
from pnbody.integrators.on_root import StepsOnRoot
from pnbody.integrators.state import State
from pnbody.integrators.timestep import (
    PAIR_ROW,
    StepRule,
    allowed_change,
    at_mid_step,
    hardest_kick,
    limited_by_energy,
    shared_rate_of_few,
    step_of,
)

if TYPE_CHECKING:
    from pnbody.integrators.shared import Scheme


class StepChoice(NamedTuple):
    """What the loop needs to see, after each step, whether the clock would change the step."""

    rule: StepRule
    dt: float  # the clock's, which a last step may fall short of
    doubles_above: float  # the limit at which it would double; infinite for the longest step
    phase: int  # 1 if an odd number of such steps have gone by
    allowed: float  # the change of energy in a step
    mass: np.ndarray
    ceiling: np.ndarray  # these two are scratch
    rows: np.ndarray


class CompiledSteps(StepsOnRoot):
    def __init__(self, setup: Setup, scheme: "type[Scheme]") -> None:
        super().__init__(setup)
        self._scheme, self._loop = scheme, _loop_of(scheme)

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        whole = clock.whole_steps(end, most)
        dt = clock.dt if whole else clock.next_time(end) - clock.now
        choice = None if self.setup.dt else self._choice(state.bodies, clock)
        steps, self._limit, self.safe, self.limiter = self._on_root(
            lambda: self._loop(
                self._few, self._gravity, float(dt), whole or 1, choice, self.safe, self.limiter
            )
        )
        self.evaluations += steps * self._scheme.evaluations_per_step
        clock.tick(clock.now + steps * dt, steps)

    def side_step(self, copy: State, clock: Clock, dt: float) -> None:
        self._scheme(self.setup).side_step(copy, clock, dt)

    def choose_step(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        clock.follow(self._limit)

    def _choice(self, bodies: Bodies, clock: Clock) -> StepChoice:
        doubles_above = float(2 * clock.dt) if clock.dt < clock.longest else math.inf
        phase, allowed = int((clock.now - clock.start) / clock.dt) % 2, allowed_change(self.rule, 0.0, 0.0)
        scratch = np.empty(len(bodies)), np.empty((len(bodies), PAIR_ROW))
        return StepChoice(self.rule, float(clock.dt), doubles_above, phase, allowed, bodies.mass, *scratch)


@cache
def _loop_of(scheme: "type[Scheme]") -> Callable:
    step = inlined(scheme.step)

    def loop(
        few: FewState,
        gravity: FewGravity,
        dt: float,
        most: int,
        choice: StepChoice | None,
        safe: float,
        limiter: float,
    ) -> tuple:
        """Take `most` steps, or fewer if the step must change. Return their count and its three limits."""
        limit, steps = math.inf, 0
        if choice is not None:
            pull(gravity, few.position, None, few.acceleration, few.potential)
        while steps < most:
            before = _energy(few, choice)
            step(few, dt, gravity)
            steps += 1
            if choice is not None:
                rate = shared_rate_of_few(few, gravity, choice.ceiling, choice.rows)
                rule, kick = choice.rule, hardest_kick(choice.mass, few.acceleration)
                was_safe, safe = safe, step_of(rule, rate, kick)
                ahead, change = at_mid_step(safe, was_safe, dt), _energy(few, choice) - before
                limit, limiter = limited_by_energy(
                    rule, limiter, ahead, choice.dt, change, choice.allowed, kick
                )
                if not limit >= choice.dt or (
                    limit >= choice.doubles_above and (choice.phase + steps) % 2 == 0
                ):
                    break
        pull(gravity, few.position, None, few.acceleration, few.potential)
        return steps, limit, safe, limiter

    loop.__qualname__ = scheme.__name__  # which names its file in the cache
    return kernel(loop)


@inlined
def _energy(few: FewState, choice: StepChoice | None) -> float:
    energy = 0.0
    if choice is not None:
        for i in range(len(choice.mass)):
            u, v, w = few.velocity[i, 0], few.velocity[i, 1], few.velocity[i, 2]
            energy += 0.5 * choice.mass[i] * (u * u + v * v + w * w + few.potential[i])
    return energy
