"""The longest step that resolves every body's motion. It is an exact minimum, so no rank count changes it.

The limits depend on the state alone, in no frame and no direction of time, so a step chosen for its own
middle is the one that the reversed run would take. Only the `Brake` remembers.
"""

import math
from typing import NamedTuple

import numpy as np

from pnbody.dynamics import Dynamics
from pnbody.integrators.pairs import described, fastest_pairs
from pnbody.integrators.state import State
from pnbody.kernels.compiling import either, kernel
from pnbody.kernels.encounters import PairRule

ETA = 0.025  # in dt = sqrt(2 η ε / |a|): Springel (2005, MNRAS 364, 1105), eq. 34, with GADGET's usual value
PAIR_FRACTION = 0.02  # of the shortest pair time scale: some 300 steps round a circular orbit
SHARED = PairRule(PAIR_FRACTION, PAIR_FRACTION, True)
FIELD_FRACTION = 0.1  # of an outside field's time scale, for softened bodies: 60 steps round a circle
FORESIGHT = 0.3  # the most that a trend may change a step by, since neighbours come and go

ENERGY_PER_STEP = 1e-5  # of the energy that errors are measured against
# The most of that energy that m (a dt)² may be, for any one body. A circular binary hardly feels it, and
# an eccentric one's error stays as small at its pericentre.
ENERGY_PER_KICK = 2 * PAIR_FRACTION**2
# Of its m (a dt)²: the change of energy that one body explains. Braking for it would make its orbit drift.
EXPLAINED = 1.0
# Among many bodies those changes come from chance encounters, and cancel; in a collapse they add up. So
# with a tree a step is allowed more while the run's error is under WARY, and less once it is over.
WARY, LEAST_ALLOWED, MOST_ALLOWED = 2e-4, 0.4, 3
NOISE = 0.01  # of a tolerance's excess: the part of |W| that the tree may change in a step of any length
QUIET_ERROR = 1e-3  # up to which that noise was at most 1.3e-7, in spheres and a collapse
RELEASE = 1.02  # per step: slow, because the change passes through 0 at the height of an encounter
HARDEST_BRAKE = 64


def safe_step(state: State, dynamics: Dynamics, energy: float = math.inf) -> float:
    """Infinite where no force acts. Errors are measured against this `energy`. Collective."""
    return float(step_of(*needs(state, dynamics), energy))


def needs(state: State, dynamics: Dynamics) -> tuple[float, float]:
    """The largest 1 / step² and the largest m a² of any body. Collective.

    The outside fields must have followed the state as it is.
    """
    world, outside, bodies = dynamics.gravity.world, dynamics.outside, state.bodies
    own = state.acceleration - outside.acceleration if outside else state.acceleration
    ceiling = np.empty(len(bodies))
    rate = own_rates(own, state.forces.potential, bodies.softening, state.forces.tide, ceiling)
    if outside:
        rate = max(rate, float(field_rates(outside.changing, bodies.softening).max(initial=0)))
    # A function has no potential, so the energy that its kicks should be measured against is not known.
    kick = hardest_kick(bodies.mass, own if outside and outside.has_functions else state.acceleration)
    rate, kick, highest = world.maximum([rate, kick, ceiling.max(initial=0)]).tolist()
    if highest > rate:
        rates, rows = (
            np.full(len(bodies), rate),
            described(bodies, state.acceleration, dynamics.gravity.G, ceiling),
        )
        fastest_pairs(world, SHARED, rows, rates, is_shared=True)
        rate = float(world.maximum(rates.max(initial=0)))
    return rate, kick


@kernel
def own_rates(
    acceleration: np.ndarray, potential: np.ndarray, softening: np.ndarray, tide: float, ceiling: np.ndarray
) -> float:
    """The largest 1 / step² that any body needs, apart from its pairs. Also sets the most it needs for those.

    What resolves point masses resolves softened ones, so a tiny softening need not slow the run: such a body
    follows its pairs and its orbit. `tide`, the largest G m / r³, tells where that cannot pay.
    """
    fastest = 0.0
    for i in range(len(potential)):
        x, y, z = acceleration[i, 0], acceleration[i, 1], acceleration[i, 2]
        pull2 = x * x + y * y + z * z
        soft = math.sqrt(pull2) / (2 * ETA * softening[i]) if softening[i] > 0 else np.inf
        orbit = pull2 / abs(potential[i]) / PAIR_FRACTION**2 if potential[i] else 0.0
        is_point = soft > max(orbit, tide / PAIR_FRACTION**2)
        ceiling[i] = soft if is_point else 0.0
        fastest = max(fastest, orbit if is_point else soft)
    return fastest


def field_rates(rates_of_change: np.ndarray, softening: np.ndarray) -> np.ndarray:
    """1 / step² for each body, from how fast an outside field changes along its path."""
    return np.square(rates_of_change / np.where(softening > 0, FIELD_FRACTION, PAIR_FRACTION))


@kernel
def hardest_kick(mass: np.ndarray, acceleration: np.ndarray) -> float:
    """The largest m a²."""
    hardest = 0.0
    for i in range(len(mass)):
        x, y, z = acceleration[i, 0], acceleration[i, 1], acceleration[i, 2]
        hardest = max(hardest, mass[i] * (x * x + y * y + z * z))
    return hardest


@kernel
def step_of(rate: float, kick: float, energy: float) -> float:
    """From the largest 1 / step² and the largest m a². They join smoothly, as no trend foresees a kink."""
    return 1 / math.sqrt(math.hypot(rate, min(kick / (ENERGY_PER_KICK * energy), rate * HARDEST_BRAKE**2)))


@either
def foreseen(now: float, before: float, elapsed: float) -> float:
    """The step that will be safe at its own middle, from those that are safe `now` and were a step `before`.

    One chosen for its start is too long on the way into an encounter and too short on the way out, and so
    the energy drifts (Hut, Makino & McMillan 1995).
    """
    if not (now < math.inf and before < math.inf and elapsed > 0):
        return now
    return now / (1 - max(-FORESIGHT, min((now - before) / (2 * elapsed), FORESIGHT)))


class Brake(NamedTuple):
    """Shortens the step while the energy changes fast, as in a collapse.

    The rules above see one body at a time, and here the errors of all add up.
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
def braked(
    braking: float, safe: float, dt: float, change: float, allowed: float, kick: float
) -> tuple[float, float]:
    """`safe`, shortened for the last step's `change` of energy, which goes as dt³; and the new braking.

    `kick` is the largest m a².
    """
    allowed += EXPLAINED * kick * dt * dt
    braking = min(braking * RELEASE, dt * (allowed / abs(change)) ** (1 / 3) if change else math.inf)
    if braking >= safe:  # or its slow release would hold back the step of an orbit on its way out
        return safe, math.inf
    return max(braking, safe / HARDEST_BRAKE), braking
