"""The two sides of the virial theorem, about the centre of mass.

Neither a bulk velocity, nor the origin, nor a field's uniform part changes them. Tracers have no weight.
"""

from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

AT_REST = 1e-28  # of the bulk motion's 2K: what rounding leaves of it, where all bodies move as one


class Virial(NamedTuple):
    motion: float  # 2K
    binding: float  # minus the virial, which is negative where tides outweigh the bodies' own gravity

    @property
    def ratio(self) -> float:
        return self.motion / self.binding


def virial(world: World, bodies: Bodies, potential: float, acceleration: np.ndarray | None) -> Virial | None:
    """None unless two bodies have mass. Collective.

    On their own the bodies' virial is their `potential` energy. In fields, pass their whole `acceleration`:
    it is then Σ m (x - X) · a, to which a field gives only its differences across the system.
    """
    if not potential:
        return None
    mass = exact_sum(world, bodies.mass)

    def mean(vectors: np.ndarray) -> np.ndarray:
        return exact_sum(world, bodies.mass[:, None] * vectors) / mass

    def product(one: np.ndarray, other: np.ndarray) -> float:
        return float(exact_sum(world, bodies.mass * (one * other).sum(axis=1)))

    drift = mean(bodies.velocity)
    velocity = bodies.velocity - drift
    motion, binding = product(velocity, velocity), abs(potential)
    if acceleration is not None:
        binding = -product(bodies.position - mean(bodies.position), acceleration - mean(acceleration))
    return Virial(motion if motion > AT_REST * mass * (drift @ drift) else 0.0, binding) if binding else None
