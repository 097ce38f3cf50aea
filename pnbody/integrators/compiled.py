"""Runs of equal steps for a few bodies, compiled for each `Scheme`."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.core.bodies import Bodies
from pnbody.core.clock import Clock
from pnbody.integrators import timestep
from pnbody.integrators.few import FewGravity, FewState, pull
from pnbody.integrators.integrator import Integrator, Setup
from pnbody.integrators.on_root import StepsOnRoot
from pnbody.integrators.state import State

if TYPE_CHECKING:
    from pnbody.integrators.shared import Scheme


class StepChoice(NamedTuple):
    """What the loop needs to see, after each step, whether the clock would change the step."""

    rule: timestep.StepRule
    dt: float  # the clock's, which a last step may fall short of
    doubles_above: float  # the limit at which it would double; infinite for the longest step
    phase: int  # 1 if an odd number of such steps have gone by
    allowed: float  # the change of energy in a step
    before: tuple[float, float]  # `safe` and `limiter`
    mass: np.ndarray
    ceiling: np.ndarray  # these two are scratch
    rows: np.ndarray


class CompiledSteps(StepsOnRoot):
    def __init__(self, setup: Setup, scheme: type[Integrator]) -> None:
        super().__init__(setup)
        self._scheme = scheme

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        whole = clock.whole_steps(end, most)
        dt = clock.dt if whole else clock.next_time(end) - clock.now
        choice = None if self.setup.dt else self._choice(state.bodies, clock)
        steps = self._take(clock, float(dt), whole or 1, choice)
        clock.tick(clock.now + steps * dt, steps)

    def _take(self, clock: Clock, dt: float, most: int, choice: StepChoice | None) -> int:
        """Take `most` steps, or fewer if the step must change. Return their count."""
        run = partial(_loop_of(self._scheme), self._few, self._gravity, dt, most, choice)
        steps, self._limit, self.safe, self.limiter = self._on_root(run)
        self.evaluations += steps * self._scheme.evaluations_per_step
        return steps

    def side_step(self, copy: State, clock: Clock, dt: float) -> None:
        self._scheme(self.setup).side_step(copy, clock, dt)

    def choose_step(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        clock.follow(self._limit)

    def _choice(self, bodies: Bodies, clock: Clock) -> StepChoice:
        doubles_above = float(2 * clock.dt) if clock.dt < clock.longest else math.inf
        phase, allowed = (
            int((clock.now - clock.start) / clock.dt) % 2,
            timestep.allowed_change(self.rule, 0.0, 0.0),
        )
        scratch = np.empty(len(bodies)), np.empty((len(bodies), timestep.PAIR_ROW))
        before, dt = (self.safe, self.limiter), float(clock.dt)
        return StepChoice(self.rule, dt, doubles_above, phase, allowed, before, bodies.mass, *scratch)


@cache
def _loop_of(scheme: "type[Scheme]") -> Callable:
    step = inlined(scheme.step)

    def loop(few: FewState, gravity: FewGravity, dt: float, most: int, choice: StepChoice | None) -> tuple:
        """Take `most` steps, or fewer if the step must change. Return their count and its three limits."""
        steps, limit, safe, limiter = 0, math.inf, math.inf, math.inf
        if choice is not None:
            safe, limiter = choice.before
            pull(gravity, few.position, None, few.acceleration, few.potential)
        while steps < most:
            before = energy_of(few, choice)
            step(few, dt, gravity)
            steps += 1
            if choice is not None:
                rate = timestep.shared_rate_of_few(few, gravity, choice.ceiling, choice.rows)
                rule, m_a2 = choice.rule, timestep.max_m_a2(choice.mass, few.acceleration)
                was_safe, safe = safe, timestep.step_of(rule, rate, m_a2)
                ahead, change = timestep.at_mid_step(safe, was_safe, dt), energy_of(few, choice) - before
                limit, limiter = timestep.limited_by_energy(
                    rule, limiter, ahead, choice.dt, change, choice.allowed, m_a2
                )
                if must_change(choice, limit, steps):
                    break
        pull(gravity, few.position, None, few.acceleration, few.potential)
        return steps, limit, safe, limiter

    loop.__qualname__ = scheme.__name__  # which names its file in the cache
    return kernel(loop)


@inlined
def must_change(choice: StepChoice, limit: float, steps: int) -> bool:
    """Whether the clock would halve or double the step, at this `limit` after so many."""
    return not limit >= choice.dt or (limit >= choice.doubles_above and (choice.phase + steps) % 2 == 0)


@inlined
def energy_of(few: FewState, choice: StepChoice | None) -> float:
    energy = 0.0
    if choice is not None:
        for i in range(len(choice.mass)):
            u, v, w = few.velocity[i, 0], few.velocity[i, 1], few.velocity[i, 2]
            energy += 0.5 * choice.mass[i] * (u * u + v * v + w * w + few.potential[i])
    return energy
