"""Runs of steps in compiled code, for so few bodies that rank 0 holds them all. All is collective."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

import numpy as np

from pnbody.clock import Clock
from pnbody.gravity import Effort, Forces
from pnbody.integrators.few import Few, Masses
from pnbody.integrators.loops import Rule, loop_of
from pnbody.integrators.schemes import SCHEMES
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import allowed_change
from pnbody.kernels import encounters
from pnbody.parallel.routing import Route
from pnbody.stepping.shared import Stepper

PAIRS_PER_STRIDE = 1 << 25  # about a tenth of a second, after which a run looks for signals

Result = TypeVar("Result")


class StepsOnRoot(Stepper):
    evaluations_per_step = 4  # at most, roughly

    def adopt(self, state: State) -> None:
        """Bring the bodies to rank 0, those with mass first and then by id."""
        route = Route.to(self.world, np.zeros(len(state.bodies), np.int64))
        self._route = route.then(
            np.lexsort((route.send(state.bodies.id), route.send(state.bodies.mass) == 0))
        )
        bodies = state.bodies = state.bodies.map(self._route.send)
        acceleration, potential = map(self._route.send, (state.forces.acceleration, state.forces.potential))
        state.forces = Forces(acceleration, potential, state.forces.tide, Effort(bodies=len(bodies)))
        self._few = Few.of(bodies.position, bodies.velocity, acceleration, potential)
        self._masses = Masses.of(self.G, bodies.mass, bodies.softening, self.settings.kernel or "plummer")
        pairs = self.world.broadcast(len(bodies) * (self._masses.sources + 8)) * self.evaluations_per_step
        self.longest_stride = 1 << max(0, (PAIRS_PER_STRIDE // pairs).bit_length() - 1)
        self._is_compiled = False

    def _on_root(self, work: Callable[[], Result]) -> Result:
        result = work() if self.world.is_root else None
        if not self._is_compiled and self.world.size > 1:  # the others sleep while it may be compiling
            self.world.rest()
        self._is_compiled = True
        return self.world.broadcast(result)


class CompiledSteps(StepsOnRoot):
    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        whole = clock.whole_steps(end, most)
        dt = clock.dt if whole else clock.next_time(end) - clock.now
        rule = None if self.settings.dt else self._rule(state, clock)
        loop = loop_of(self.settings.integrator)
        steps, self._limit, self.safe, self.braking = self._on_root(
            lambda: loop(self._few, self._masses, float(dt), whole or 1, rule, self.safe, self.braking)
        )
        self.evaluations += steps * SCHEMES[self.settings.integrator].evaluations
        clock.tick(clock.now + steps * dt, steps)

    def follow(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        if not self.settings.dt:
            clock.follow(self._limit)

    def _rule(self, state: State, clock: Clock) -> Rule:
        doubles_above = float(2 * clock.dt) if clock.dt < clock.longest else math.inf
        phase, bodies = int((clock.now - clock.start) / clock.dt) % 2, state.bodies
        return Rule(
            float(clock.dt),
            doubles_above,
            phase,
            self.brake.scale,
            allowed_change(self.brake, 0.0, 0.0),
            bodies.mass,
            np.empty(len(bodies)),
            np.empty((len(bodies), encounters.COLUMNS)),
        )
