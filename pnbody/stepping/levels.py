"""The step that each body needs. The rule is pairwise: a pair is kicked on its slower member's step, so what
makes one of them fast must make the other fast too.

A step chosen at its start is too long on the way into an encounter and too short on the way out, so energy
drifts. Hence a body's `pace` has two columns: the step that it needs now, and that foreseen for mid-step.
"""

import math
from dataclasses import replace

import numpy as np

from pnbody.bodies import lengths
from pnbody.clock import MOST_HALVINGS, Clock
from pnbody.dynamics import Dynamics
from pnbody.integrators.pairs import described, fastest_pairs
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import ETA, FORESIGHT, PAIR_FRACTION, field_rates, safe_step
from pnbody.kernels.encounters import PairRule
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

# These are under the shared step's, which gains from being set by the worst pair of all. With them e = 0.9
# keeps its energy to 4e-4 unsoftened, and a softened cusp keeps it as well as with a shared step.
INDIVIDUAL = PairRule(hard=0.008, soft=0.012, soft_flybys=False)
# A fast part costs three evaluations a step. Past this share it is about as cheap to halve the step of all.
MOST_FAST = 0.25
FAST_COST = 3  # of a fast body's step, over a slow one's: as measured in a cusp
NOW, AHEAD = 0, 1


def set_pace(
    world: World,
    state: State,
    dynamics: Dynamics,
    time: float,
    outer: np.ndarray | float = 0.0,
    before: tuple[np.ndarray, float] | None = None,
) -> None:
    """From the state, and the pace a step `before`, with that step's length. Collective.

    `outer` is the pull of bodies that are left out of the state.
    """
    now, trend = _needed(world, state, dynamics, time, outer), np.zeros(1)
    if before:
        with np.errstate(all="ignore"):  # a body that feels nothing needs an infinite step
            trend = np.nan_to_num((now - before[0][:, NOW]) / (2 * before[1]))
    state.forces.pace = np.column_stack([now, now * (1 + np.clip(trend, -FORESIGHT, FORESIGHT))])


def own_steps(state: State) -> np.ndarray:
    assert state.forces.pace is not None
    return state.forces.pace[:, AHEAD]


def common_step(world: World, state: State) -> float:
    """The step that all but the fast bodies can take. Collective."""
    return quantile(world, own_steps(state), MOST_FAST)


def census(world: World, state: State, dt: float) -> list[int]:
    """How many bodies need this step halved no times, once, twice and so on. Collective."""
    levels = np.ceil(np.log2(np.clip(dt / own_steps(state), 1, 2.0**MOST_HALVINGS))).astype(int)
    return np.trim_zeros(world.sum(np.bincount(levels, minlength=MOST_HALVINGS + 1)), "b").tolist()


def gain_over(state: State, dynamics: Dynamics, clock: Clock) -> float:
    """Roughly how many times as fast as shared steps block steps would be. Collective."""
    world, longest = dynamics.gravity.world, float(clock.longest)
    trial = State(state.bodies, replace(state.forces))
    set_pace(world, trial, dynamics, float(clock.now))
    dt = _halved(longest, common_step(world, trial))
    slow, *fast = census(world, trial, dt)
    cost = 1 + FAST_COST * sum(count * 2**level for level, count in enumerate(fast, 1)) / (slow + sum(fast))
    trial.forces.acceleration = trial.acceleration - _felt(trial, dynamics, float(clock.now))
    return dt / _halved(longest, min(safe_step(trial, replace(dynamics, outside=None)), dt)) / cost


def _halved(dt: float, limit: float) -> float:
    return dt / 2 ** math.ceil(math.log2(dt / limit)) if limit < dt else dt


def _needed(
    world: World, state: State, dynamics: Dynamics, time: float, outer: np.ndarray | float
) -> np.ndarray:
    bodies, felt = state.bodies, _felt(state, dynamics, time)
    own, softening = state.acceleration - felt, bodies.softening
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        soft = lengths(own + outer) / (2 * ETA * softening)
        orbit = np.fmax(np.square(lengths(own) / PAIR_FRACTION) / abs(state.forces.potential), 0)
        rates = np.where(softening > 0, soft, orbit)
        if outside := dynamics.outside:
            rates = np.maximum(rates, field_rates(outside.rates_of_change(bodies, felt, time), softening))
        rows = described(bodies, state.acceleration + outer, dynamics.gravity.G, np.full(len(bodies), np.inf))
        fastest_pairs(world, INDIVIDUAL, rows, rates)
        return 1 / np.sqrt(rates)


def _felt(state: State, dynamics: Dynamics, time: float) -> np.ndarray | float:
    """The pull of the outside fields."""
    return dynamics.outside.at(state.position, time).acceleration if dynamics.outside else 0.0
