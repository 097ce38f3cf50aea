"""The longest step that resolves every body's motion. It is an exact minimum, so no rank count changes it."""

import math
from typing import NamedTuple

import numpy as np

from pnbody.fields.outside import Outside
from pnbody.integrators.state import State
from pnbody.kernels.compiling import either, kernel
from pnbody.parallel.world import World

ETA = 0.025  # in dt = sqrt(2 η ε / |a|): Springel (2005, MNRAS 364, 1105), eq. 34, with GADGET's usual value
PAIR_FRACTION = 0.02  # of the shortest pair time scale: some 300 steps round a circular orbit
FIELD_FRACTION = 0.1  # of an outside field's time scale, for softened bodies: 60 steps round a circle
FLYBY_FRACTION = 0.05  # of the time to reach a neighbour: just too long for a lone bound pair to feel
ENERGY_PER_STEP = 1e-5  # of the energy that errors are measured against
# Among many bodies those changes come from chance encounters, and cancel; in a collapse they add up. So
# with a tree a step is allowed more while the run's error is under WARY, and less once it is over.
WARY, LEAST_ALLOWED, MOST_ALLOWED = 2e-4, 0.4, 3
NOISE = 0.01  # of a tolerance's excess: the part of |W| that the tree may change in a step of any length
QUIET_ERROR = 1e-3  # up to which that noise was at most 1.3e-7, in spheres and a collapse
RELEASE = 1.02  # per step: slow, because the change passes through 0 at the height of an encounter
HARDEST_BRAKE = 64

# The places in a row of extremes, which are maxima over the bodies.
SHARPEST2, ANY_UNSOFTENED, CLOSENESS2, VELOCITY, NEGATED_VELOCITY, EXTREMES = 0, 1, 2, 3, 6, 9


def safe_step(world: World, state: State, outside: Outside | None = None) -> float:
    """Infinite where no force acts. `outside` must have followed the state as it is. Collective."""
    own = state.acceleration - outside.acceleration if outside else state.acceleration
    extremes = np.empty(EXTREMES)
    find_extremes(state.velocity, own, state.forces.potential, state.bodies.softening, extremes)
    extremes = world.maximum(extremes)
    step = float(longest_safe(extremes, state.forces.tide))
    in_field = PAIR_FRACTION if extremes[ANY_UNSOFTENED] else FIELD_FRACTION
    return min(step, in_field * outside.time_scale) if outside else step


@kernel
def find_extremes(
    velocity: np.ndarray,
    acceleration: np.ndarray,
    potential: np.ndarray,
    softening: np.ndarray,
    row: np.ndarray,
) -> None:
    for place in range(EXTREMES):
        row[place] = 0 if place < VELOCITY else -np.inf
    for i in range(len(potential)):
        x, y, z = acceleration[i, 0], acceleration[i, 1], acceleration[i, 2]
        pull2 = x * x + y * y + z * z
        if softening[i] > 0:
            row[SHARPEST2] = max(row[SHARPEST2], pull2 / (softening[i] * softening[i]))
        else:
            row[ANY_UNSOFTENED] = 1
        if potential[i] != 0:
            row[CLOSENESS2] = max(row[CLOSENESS2], pull2 / potential[i] / potential[i])
        for axis in range(3):
            row[VELOCITY + axis] = max(row[VELOCITY + axis], velocity[i, axis])
            row[NEGATED_VELOCITY + axis] = max(row[NEGATED_VELOCITY + axis], -velocity[i, axis])


@kernel
def longest_safe(extremes: np.ndarray, tide: float) -> float:
    """Unbound bodies meet sooner than their pull can tell, so a flyby has its own limit.

    That is from the fastest relative speed and the shortest |φ / a|, which for a pair is its distance.
    """
    step, speed = math.sqrt(2 * ETA / math.sqrt(extremes[SHARPEST2])), 0.0
    for axis in range(3):
        speed = math.hypot(speed, extremes[VELOCITY + axis] + extremes[NEGATED_VELOCITY + axis])
    pointlike = min(
        PAIR_FRACTION / math.sqrt(tide), FLYBY_FRACTION / (math.sqrt(extremes[CLOSENESS2]) * speed)
    )
    # What resolves point masses resolves softened ones, so a tiny softening need not slow the run.
    return min(step, pointlike) if extremes[ANY_UNSOFTENED] else max(step, pointlike)


class Brake(NamedTuple):
    """Shortens the step while the energy changes fast, as in a collapse or a very close pass.

    The rules above know nothing of the total energy, which such motion dwarfs.
    """

    scale: float  # the energy that errors are measured against
    force_error: float


def allowed_change(brake: Brake, error: float, potential: float) -> float:
    """Of the energy in one step, in a run with this relative `error` so far."""
    allowed = ENERGY_PER_STEP * brake.scale
    if brake.force_error:
        allowed *= max(MOST_ALLOWED / (1 + (error / WARY) * (error / WARY)), LEAST_ALLOWED)
    return allowed + NOISE * max(brake.force_error - QUIET_ERROR, 0.0) * abs(potential)


@either
def braked(braking: float, safe: float, dt: float, change: float, allowed: float) -> tuple[float, float]:
    """`safe`, shortened for the last step's `change` of energy, which goes as dt³; and the new braking."""
    braking = min(braking * RELEASE, dt * (allowed / abs(change)) ** (1 / 3) if change else math.inf)
    return min(safe, max(braking, safe / HARDEST_BRAKE)), braking
