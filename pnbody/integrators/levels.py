"""The levels (time bins) of `block`: the time step that each body carries, and how many are on each.

A step chosen at its start is too long on the way into an encounter and too short on the way out, so energy
drifts. Hence a body's time step has two columns: that which it needs now, and that foreseen for mid-step.
"""

import math

import numpy as np

from pnbody.backends.compiling import inlined, inlined_kernel
from pnbody.core.bodies import Column
from pnbody.core.clock import MOST_HALVINGS
from pnbody.integrators.state import State
from pnbody.integrators.timestep import FORESIGHT, MOST_FAST
from pnbody.parallel.reductions import BINS_PER_OCTAVE, quantile
from pnbody.parallel.world import World

TIMESTEP = Column("OwnSteps", row=(2,), length=1, velocity=-1)
NOW, AHEAD = 0, 1


def set_timesteps(state: State, now: np.ndarray, elapsed: float = 0.0) -> None:
    """From those needed `now`, and those that the state has from a step of `elapsed` before."""
    timesteps = state.carried[TIMESTEP].copy() if elapsed else TIMESTEP.zeros(len(now))
    extrapolate(timesteps, now, elapsed)
    state.carried[TIMESTEP] = timesteps


@inlined_kernel
def extrapolate(timesteps: np.ndarray, now: np.ndarray, elapsed: float) -> None:
    """As `set_timesteps`, in place."""
    for i in range(len(now)):
        trend = (now[i] - timesteps[i, NOW]) / (2 * elapsed) if elapsed else 0.0
        # A body that feels nothing needs an infinite step, and has no trend.
        trend = 0.0 if math.isnan(trend) else max(-FORESIGHT, min(trend, FORESIGHT))
        timesteps[i, NOW], timesteps[i, AHEAD] = now[i], now[i] * (1 + trend)


def own_steps(state: State) -> np.ndarray:
    return state.carried[TIMESTEP][:, AHEAD]


def common_step(world: World, state: State) -> float:
    """The step that all but the fast bodies can take. Collective."""
    return quantile(world, own_steps(state), MOST_FAST)


@inlined
def common_step_of_few(timesteps: np.ndarray) -> float:
    """As `common_step`, and rounded down as a quantile is."""
    step, under = -1.0, 0
    while under < max(MOST_FAST * len(timesteps), 1):
        following = math.inf
        for own in timesteps[:, AHEAD]:
            following = own if step < own < following else following
        if following == math.inf:
            return following
        step, under = following, count_under(timesteps, np.nextafter(following, math.inf))
    mantissa, exponent = math.frexp(step)
    return math.ldexp(math.floor(mantissa * 2 * BINS_PER_OCTAVE) / (2 * BINS_PER_OCTAVE), exponent)


@inlined
def count_under(timesteps: np.ndarray, dt: float) -> int:
    """How many bodies need a shorter step."""
    count = 0
    for own in timesteps[:, AHEAD]:
        count += own < dt
    return count


def census(world: World, state: State, dt: float) -> list[int]:
    """How many bodies need this step halved no times, once, twice and so on. Collective."""
    levels = np.ceil(np.log2(np.clip(dt / own_steps(state), 1, 2.0**MOST_HALVINGS))).astype(int)
    return np.trim_zeros(world.sum(np.bincount(levels, minlength=MOST_HALVINGS + 1)), "b").tolist()
