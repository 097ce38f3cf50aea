"""What the bodies orbit: the heaviest of them, or a point-mass field. All is collective."""

from typing import NamedTuple, Self

import numpy as np

from pnbody.core.bodies import Bodies, lengths
from pnbody.gravity.external.fields import ExternalFields
from pnbody.gravity.force_model import ForceModel
from pnbody.integrators.state import State
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

LEAST_SHARE = 0.4  # of the mass, in the sun: one of two equal stars has that, and one of three has not


class Sun(NamedTuple):
    id: int | None  # None for a field
    mass: float
    position: tuple[float, ...]  # of a field
    share: float  # of its own and the other bodies' mass together

    @classmethod
    def among(cls, world: World, bodies: Bodies, external: ExternalFields) -> Self:
        """Of equal bodies, it is that with the lowest id."""
        mass, total = float(world.maximum(bodies.mass.max(initial=0))), exact_sum(world, bodies.mass)
        field = max(external.point_masses, key=lambda term: term.mass, default=None)
        if field and field.mass >= mass:
            return cls(None, field.mass, field.position, field.mass / (field.mass + total))
        lowest = min(world.concatenate(np.sort(bodies.id[bodies.mass == mass])[:1]).tolist())
        return cls(lowest, mass, (), mass / (total or 1))

    def is_in(self, bodies: Bodies) -> np.ndarray:
        """Which of this rank's rows it is."""
        return np.zeros(len(bodies), bool) if self.id is None else bodies.id == self.id

    def pull(self, G: float, offset: np.ndarray) -> np.ndarray:
        """The accelerations at these offsets from it."""
        distance = lengths(offset)
        return offset * (-G * self.mass / (distance * distance * distance))[:, None]

    def strongest_tide(self, state: State, model: ForceModel) -> float:
        """On any body, from the external fields besides itself, as a part of its own pull."""
        world, external, is_sun = model.gravity.world, state.forces.external, self.is_in(state.bodies)
        if external is None:
            return 0.0
        centre = self.position if self.id is None else world.concatenate(state.position[is_sun])
        pull = self.pull(model.gravity.G, state.position[~is_sun] - centre)
        tide = external[~is_sun] - (pull if self.id is None else world.concatenate(external[is_sun]))
        return float(world.maximum((lengths(tide) / lengths(pull)).max(initial=0)))
