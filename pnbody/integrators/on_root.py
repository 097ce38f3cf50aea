"""Integrators for so few bodies that rank 0 steps them all, in compiled code. All is collective."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pnbody.gravity.forces import Effort
from pnbody.integrators.few import FewGravity, FewState
from pnbody.integrators.integrator import Integrator
from pnbody.integrators.state import State
from pnbody.parallel.routing import Route

PAIRS_PER_STRIDE = 1 << 25  # about a tenth of a second, after which a run looks for signals

Result = TypeVar("Result")


class StepsOnRoot(Integrator):
    most_evaluations = 4  # in a step, roughly

    def comes_first(self, ids: np.ndarray) -> np.ndarray:
        return np.zeros(len(ids), bool)

    def take_over(self, state: State) -> None:
        """Bring the bodies to rank 0: after any that `comes_first`, those with mass, and then by id."""
        route, gravity = Route.to(self.world, np.zeros(len(state.bodies), np.int64)), self.model.gravity
        ids, mass = route.send(state.bodies.id), route.send(state.bodies.mass)
        order = np.lexsort((ids, mass == 0, ~self.comes_first(ids)))
        state.rearrange(route.then(order).send)
        bodies = state.bodies
        state.forces.effort = Effort(bodies=len(bodies))
        self._few = FewState.of(bodies.position, bodies.velocity, state.acceleration, state.forces.potential)
        self._gravity = FewGravity.of(gravity.G, bodies.mass, bodies.softening, gravity.law)
        pairs = self.world.broadcast(len(bodies) * (self._gravity.sources + 8)) * self.most_evaluations
        self.longest_stride = 1 << max(0, (PAIRS_PER_STRIDE // pairs).bit_length() - 1)
        self._is_compiled = False

    def _on_root(self, work: Callable[[], Result]) -> Result:
        result = work() if self.world.is_root else None
        if not self._is_compiled and self.world.size > 1:  # the others sleep while it may be compiling
            self.world.rest()
        self._is_compiled = True
        return self.world.broadcast(result)
