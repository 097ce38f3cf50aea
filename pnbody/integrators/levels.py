"""The levels (time bins) of `block`: the time step that each body carries, and how many are on each.

A step chosen at its start is too long on the way into an encounter and too short on the way out, so energy
drifts. Hence a body's time step has two columns: that which it needs now, and that foreseen for mid-step.
"""

import numpy as np

from pnbody.core.bodies import Column
from pnbody.core.clock import MOST_HALVINGS
from pnbody.integrators.state import State
from pnbody.integrators.timestep import FORESIGHT, MOST_FAST
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

TIMESTEP = Column("OwnSteps", row=(2,), length=1, velocity=-1)
NOW, AHEAD = 0, 1


def set_timesteps(state: State, now: np.ndarray, elapsed: float = 0.0) -> None:
    """From those needed `now`, and those that the state has from a step of `elapsed` before."""
    with np.errstate(all="ignore"):  # a body that feels nothing needs an infinite step
        trend = np.nan_to_num((now - state.carried[TIMESTEP][:, NOW]) / (2 * elapsed)) if elapsed else 0.0
    state.carried[TIMESTEP] = np.column_stack([now, now * (1 + np.clip(trend, -FORESIGHT, FORESIGHT))])


def own_steps(state: State) -> np.ndarray:
    return state.carried[TIMESTEP][:, AHEAD]


def common_step(world: World, state: State) -> float:
    """The step that all but the fast bodies can take. Collective."""
    return quantile(world, own_steps(state), MOST_FAST)


def census(world: World, state: State, dt: float) -> list[int]:
    """How many bodies need this step halved no times, once, twice and so on. Collective."""
    levels = np.ceil(np.log2(np.clip(dt / own_steps(state), 1, 2.0**MOST_HALVINGS))).astype(int)
    return np.trim_zeros(world.sum(np.bincount(levels, minlength=MOST_HALVINGS + 1)), "b").tolist()
