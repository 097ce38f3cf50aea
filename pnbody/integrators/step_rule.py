"""The longest step that resolves every body's motion. It is an exact minimum, so no rank count changes it."""

import math

import numpy as np

from pnbody.integrators.state import State
from pnbody.parallel.world import World

ETA = 0.025  # in dt = sqrt(2 η ε / |a|): Springel (2005, MNRAS 364, 1105), eq. 34, with GADGET's usual value
PAIR_FRACTION = 0.02  # of the shortest pair time scale: some 300 steps round a circular orbit


def safe_step(world: World, state: State) -> float:
    """Infinite where no force acts. Collective."""
    sharpest, any_unsoftened = world.maximum(_extremes(state))
    step = math.sqrt(2 * ETA / sharpest) if sharpest else math.inf
    if any_unsoftened and state.forces.tide:
        step = min(step, PAIR_FRACTION / math.sqrt(state.forces.tide))
    return step


def _extremes(state: State) -> tuple[float, float]:
    """This rank's largest |a| / ε over softened bodies, and whether it has any others."""
    if not len(state.bodies):
        return 0.0, 0.0
    softening = state.bodies.softening
    any_unsoftened = float(softening.min()) == 0
    if any_unsoftened:
        softening = np.where(softening > 0, softening, math.inf)
    x, y, z = state.forces.acceleration.T
    return math.sqrt(float(((x * x + y * y + z * z) / (softening * softening)).max())), float(any_unsoftened)
