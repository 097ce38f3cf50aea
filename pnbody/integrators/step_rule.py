"""The longest step that resolves every body's motion. It is an exact minimum, so no rank count changes it."""

import math

import numpy as np

from pnbody.diagnostics import Totals
from pnbody.integrators.state import State
from pnbody.parallel.world import World

ETA = 0.025  # in dt = sqrt(2 η ε / |a|): Springel (2005, MNRAS 364, 1105), eq. 34, with GADGET's usual value
PAIR_FRACTION = 0.02  # of the shortest pair time scale: some 300 steps round a circular orbit
FLYBY_FRACTION = 0.05  # of the time to reach a neighbour: just too long for a lone bound pair to feel
ENERGY_PER_STEP = 1e-5  # of the energy that errors are measured against
NOISE = 0.01  # of the tolerance: how much of the potential energy the tree may change in a step of any length
RELEASE = 1.02  # per step: slow, because the change passes through 0 at the height of an encounter
HARDEST_BRAKE = 64


def safe_step(world: World, state: State) -> float:
    """Infinite where no force acts. Collective."""
    sharpest, any_unsoftened = world.maximum(_extremes(state))
    step = math.sqrt(2 * ETA / sharpest) if sharpest else math.inf
    pair_step = PAIR_FRACTION / math.sqrt(state.forces.tide) if state.forces.tide else math.inf
    if not any_unsoftened and pair_step <= step:
        return step
    rate = _flyby_rate(world, state)
    pointlike = min(pair_step, FLYBY_FRACTION / rate if rate else math.inf)
    # What resolves point masses resolves softened ones, so a tiny softening need not slow the run.
    return min(step, pointlike) if any_unsoftened else max(step, pointlike)


class EnergyBrake:
    """Shortens the step while the energy changes fast, as in a collapse or a very close pass.

    The rules above know nothing of the total energy, which such motion dwarfs.
    """

    def __init__(self, scale: float, force_error: float, step: float = math.inf) -> None:
        self._scale, self._force_error, self.step = scale, force_error, step

    def limit(self, safe: float, dt: float, before: Totals, after: Totals) -> float:
        """The `safe` step, shortened for what the last one did: its change of energy goes as dt³."""
        allowed = ENERGY_PER_STEP * self._scale + NOISE * self._force_error * abs(after.potential)
        change = abs(after.energy - before.energy)
        self.step = min(self.step * RELEASE, dt * math.cbrt(allowed / change) if change else math.inf)
        return min(safe, max(self.step, safe / HARDEST_BRAKE))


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
