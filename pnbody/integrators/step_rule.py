"""The longest step that resolves every body's motion. It is an exact minimum, so no rank count changes it."""

import math

import numpy as np

from pnbody.integrators.state import State
from pnbody.parallel.world import World

ETA = 0.025  # in dt = sqrt(2 η ε / |a|): Springel (2005, MNRAS 364, 1105), eq. 34, with GADGET's usual value
PAIR_FRACTION = 0.02  # of the shortest pair time scale: some 300 steps round a circular orbit
FLYBY_FRACTION = 0.05  # of the time to reach a neighbour: just too long for a lone bound pair to feel


def safe_step(world: World, state: State) -> float:
    """Infinite where no force acts. Collective."""
    sharpest, any_unsoftened = world.maximum(_extremes(state))
    step = math.sqrt(2 * ETA / sharpest) if sharpest else math.inf
    if any_unsoftened and state.forces.tide:
        step = min(step, PAIR_FRACTION / math.sqrt(state.forces.tide))
    if any_unsoftened and (rate := _flyby_rate(world, state)):
        step = min(step, FLYBY_FRACTION / rate)
    return step


def _flyby_rate(world: World, state: State) -> float:
    """The fastest relative speed over the shortest |φ / a|, which for a pair is its distance. Collective.

    Unbound bodies meet sooner than their pull can tell.
    """
    ends = [0.0] + [-math.inf] * 6
    if len(state.bodies):
        x, y, z = state.forces.acceleration.T
        depth = abs(state.forces.potential)
        closeness = np.sqrt(x * x + y * y + z * z) / np.where(depth > 0, depth, math.inf)
        ends = [float(closeness.max())]
        for speeds in state.bodies.velocity.T:
            ends += [float(speeds.max()), -float(speeds.min())]
    largest = world.maximum(ends)
    return float(largest[0]) * math.hypot(*(largest[1::2] + largest[2::2]))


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
