"""Integrators whose bodies all share a step, which the clock sets. All is collective."""

from abc import abstractmethod
from copy import deepcopy
from fractions import Fraction

from pnbody.core.clock import Clock
from pnbody.gravity.force_model import ForceModel
from pnbody.integrators.compiled import CompiledSteps
from pnbody.integrators.integrator import Integrator, Setup
from pnbody.integrators.state import State
from pnbody.integrators.timestep import at_mid_step, leeway_of, limited_by_energy, shared_needs, step_of


class SharedSteps(Integrator):
    """Python takes them one at a time, on any number of ranks."""

    _taken = 0.0  # the length of the last

    @abstractmethod
    def step(self, state: State, dt: float, model: ForceModel) -> None:
        """It starts with the forces at its start, and must end with those at its end."""

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        time = clock.next_time(end)
        self._taken = float(time - clock.now)
        self.step(state, self._taken, self.model)
        self.evaluations += self.evaluations_per_step
        clock.tick(time)

    def side_step(self, copy: State, clock: Clock, dt: float) -> None:
        kept = {name: deepcopy(getattr(self, name)) for name in self.restart_values}
        self.step(copy, dt, self.model)
        vars(self).update(kept)

    def choose_step(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        rate, m_a2 = shared_needs(state, self.model, leeway_of(self.world, state, self.rule))
        before, self.safe = self.safe, step_of(self.rule, rate, m_a2)
        ahead, dt = at_mid_step(self.safe, before, self._taken), float(clock.dt)
        limit, self.limiter = limited_by_energy(self.rule, self.limiter, ahead, dt, change, allowed, m_a2)
        clock.follow(limit)


class Scheme(SharedSteps):
    """One whose `step` is a static method made of those in `kick_drift`, so that numba can compile it too."""

    @classmethod
    def of(cls, setup: Setup) -> Integrator:
        return CompiledSteps(setup, cls) if setup.suits_one_rank and not setup.model.external else cls(setup)
