"""The step that each body needs. The rule is pairwise: a pair is kicked on its slower member's step, so what
makes one of them fast must make the other fast too.

A step chosen at its start is too long on the way into an encounter and too short on the way out, so energy
drifts. Hence a body's `pace` has two columns: the step that it needs now, and that foreseen for mid-step.
"""

import math
from dataclasses import replace

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.clock import MOST_HALVINGS, Clock
from pnbody.dynamics import Dynamics
from pnbody.gravity import Gravity
from pnbody.gravity.solver import MOST_FOR_DIRECT
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import ETA, FIELD_FRACTION, FLYBY_FRACTION, PAIR_FRACTION, safe_step
from pnbody.kernels import threaded
from pnbody.kernels.direct import as_sources
from pnbody.parallel.pool import Pool
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

# Of √(r³ / G m). These are under the shared step's, which gains from being set by the worst pair of all.
SOFT_FRACTION = 0.012  # for a softened pair: a cusp then keeps its energy as well as with a shared step
HARD_FRACTION = 0.008  # for an unsoftened one: e = 0.9 then keeps its energy to 4e-4
CORE_FRACTION = 0.1  # of √(ε³ / G m): within a softening length a pair's pull is smooth, and needs no less
# A fast part costs three evaluations a step. Past this share it is about as cheap to halve the step of all.
MOST_FAST = 0.25
FAST_COST = 3  # of a fast body's step, over a slow one's: as measured in a cusp
FORESIGHT = 0.3  # the most that a trend may change a step by, since neighbours come and go
NOW, AHEAD = 0, 1
MOST_WATCHING = 100  # so few can each look for their nearest tracer, which they cannot feel


def set_pace(
    world: World,
    state: State,
    dynamics: Dynamics,
    time: float,
    outer: np.ndarray | float = 0.0,
    before: tuple[np.ndarray, float] | None = None,
) -> None:
    """From the forces' tides, and the pace a step `before`, with that step's length. Collective.

    `outer` is the pull of bodies that are left out of the state.
    """
    now, trend = _needed(world, state, dynamics, time, outer), np.zeros(1)
    if before:
        with np.errstate(all="ignore"):  # a body that feels nothing needs an infinite step
            trend = np.nan_to_num((now - before[0][:, NOW]) / (2 * before[1]))
    state.forces.pace = np.column_stack([now, now * (1 + np.clip(trend, -FORESIGHT, FORESIGHT))])
    state.forces.tides = None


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
    """Roughly how many times as fast as shared steps block steps would be. Collective.

    It costs a force evaluation, and changes nothing.
    """
    gravity, longest = replace(dynamics.gravity, has_tides=True), float(clock.longest)
    dynamics = replace(dynamics, gravity=gravity, time=float(clock.now))
    trial = State(state.bodies, dynamics.forces(state.bodies, state.forces.guide, 0.0))
    set_pace(gravity.world, trial, dynamics, dynamics.time)
    dt = _halved(longest, common_step(gravity.world, trial))
    slow, *fast = census(gravity.world, trial, dt)
    cost = 1 + FAST_COST * sum(count * 2**level for level, count in enumerate(fast, 1)) / (slow + sum(fast))
    trial.forces.acceleration = trial.acceleration - _felt(trial, dynamics, dynamics.time)
    return dt / _halved(longest, min(safe_step(gravity.world, trial), dt)) / cost


def _halved(dt: float, limit: float) -> float:
    return dt / 2 ** math.ceil(math.log2(dt / limit)) if limit < dt else dt


def _needed(
    world: World, state: State, dynamics: Dynamics, time: float, outer: np.ndarray | float
) -> np.ndarray:
    G, outside = dynamics.gravity.G, dynamics.outside
    bodies, felt = state.bodies, _felt(state, dynamics, time)
    own = state.acceleration - felt
    tide, speed, any_unsoftened = _shared_tides(world, state, dynamics.gravity)
    softening, is_soft = bodies.softening, bodies.softening > 0
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        step = SOFT_FRACTION / np.sqrt(tide)
        core = np.maximum(tide, G * bodies.mass / (softening * softening * softening))
        soft = np.minimum(
            np.fmax(step, CORE_FRACTION / np.sqrt(core)), np.sqrt(2 * ETA * softening / lengths(own + outer))
        )
        if any_unsoftened:
            step *= HARD_FRACTION / SOFT_FRACTION
            step = np.fmin(step, FLYBY_FRACTION * abs(state.forces.potential) / (lengths(own) * speed))
        step = np.where(is_soft, soft, step)
        if outside:
            step = np.minimum(
                step,
                np.where(is_soft, FIELD_FRACTION, PAIR_FRACTION)
                / outside.rates_of_change(bodies, felt, time),
            )
    return step


def _felt(state: State, dynamics: Dynamics, time: float) -> np.ndarray | float:
    """The pull of the outside fields."""
    return dynamics.outside.at(state.position, time).acceleration if dynamics.outside else 0.0


def _shared_tides(world: World, state: State, gravity: Gravity) -> tuple[np.ndarray, float, bool]:
    """For each body, at least the largest G m / r³ of its pairs, with the larger of the two masses.

    A body knows only the tide that it feels. The one that it raises is larger by at most its mass over the
    lightest's, and is no larger than the largest that any body feels. Also returns the fastest relative
    speed, and whether any body is unsoftened.
    """
    mass, tides, velocity = state.bodies.mass, state.forces.tides, state.velocity
    assert tides is not None
    is_source = mass > 0
    counts = np.array(
        [np.count_nonzero(is_source), len(mass), len(mass) - np.count_nonzero(state.bodies.softening)]
    )
    ends = [tides.max(initial=0, where=tides < np.inf), -mass.min(initial=np.inf, where=is_source)]
    ends += [*velocity.max(axis=0, initial=-np.inf), *-velocity.min(axis=0, initial=np.inf)]
    (sources, count, unsoftened), most = world.sum_and_maximum(counts, np.array(ends))
    raised = tides * np.maximum(1, mass / -most[1])
    if 0 < sources < count:
        rows = np.flatnonzero(is_source if count <= MOST_FOR_DIRECT else _are_heaviest(world, mass))
        raised[rows] = np.maximum(tides[rows], _raised_tides(world, state.bodies, rows, gravity))
    return np.minimum(raised, most[0]), math.hypot(*(most[2:5] + most[5:])), bool(unsoftened)


def _are_heaviest(world: World, mass: np.ndarray) -> np.ndarray:
    """At most MOST_WATCHING bodies, all with mass. Those that tie for the last place are left out."""
    masses = world.concatenate(np.sort(mass)[-MOST_WATCHING - 1 :])
    return mass > np.sort(masses)[-MOST_WATCHING - 1]


def _raised_tides(world: World, bodies: Bodies, rows: np.ndarray, gravity: Gravity) -> np.ndarray:
    """The largest tide that each of these rows raises on any body, from all its pairs."""
    pool = Pool(world, len(rows))
    if not pool.total:
        return np.empty(0)
    position, softening = pool.joined(bodies.position[rows]), pool.joined(bodies.softening[rows])
    units = as_sources(bodies.position, bodies.softening, np.ones(len(bodies)), gravity.kernel)
    closeness = world.maximum(threaded.sum_pairs(position, softening, pool.origins(rows), units)[2])
    return gravity.G * bodies.mass[rows] * closeness[pool.own]
