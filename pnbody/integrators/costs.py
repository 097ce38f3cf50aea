"""The work that block steps and shared steps would take, in evaluations of the force on one body.

It comes from counts and never from a timing, so what it decides is the same on any ranks. All is collective.
"""

import math
from bisect import bisect
from dataclasses import replace

import numpy as np

from pnbody.core.clock import MOST_HALVINGS
from pnbody.gravity.direct import PAIRS_PER_BODY
from pnbody.gravity.force_model import ForceModel
from pnbody.integrators.levels import own_steps, set_timesteps
from pnbody.integrators.state import State
from pnbody.integrators.timestep import (
    MOST_FAST,
    StepRule,
    individual_rates,
    individual_steps,
    leeway_of,
    shared_needs,
)
from pnbody.parallel.reductions import BINS_PER_OCTAVE, cumulative_counts, quantile
from pnbody.parallel.world import World

OVERHEAD = 100  # bodies, whose forces take as long as the Python of one step: 0.35 ms
SEARCH_COST = 1.1  # of a body's step, for finding its own length: as measured in a cusp
OCTAVES_TRIED = 4  # below the longest common step that leaves few bodies fast
WATCHED, MOMENTS = 500, 16  # the fastest bodies, and the times at which their encounters are foreseen


def cheapest_step(world: World, state: State, longest: float) -> tuple[float, float]:
    """The common step with the least work in a unit of time, and that work."""
    edges, under = (each.tolist() for each in cumulative_counts(world, np.fmin(own_steps(state), longest)))
    if not edges[0] > longest / 2**MOST_HALVINGS:
        return edges[0], math.inf

    def work(edge: int, count: int) -> float:
        """Of one step of this length for so many bodies, as `Block` takes it."""
        fast, half = under[max(edge, 0)], edge - BINS_PER_OCTAVE
        if fast > MOST_FAST * count:
            return 2 * work(half, count)
        return _evaluation(count) + (_evaluation(fast) + 2 * work(half, fast) if fast else 0)

    last = bisect(under, MOST_FAST * under[-1]) - 1
    tried = range(max(0, last - OCTAVES_TRIED * BINS_PER_OCTAVE), last + 1)
    least, edge = min((work(edge, under[-1]) / edges[edge], edge) for edge in tried)
    return longest if edges[edge + 1] > longest else edges[edge], least


def gain_over(state: State, model: ForceModel, rule: StepRule, time: float, longest: float) -> float:
    """Roughly how many times as fast as shared steps block steps would be."""
    world, trial = model.gravity.world, State(state.bodies, replace(state.forces))
    set_timesteps(trial, individual_steps(world, trial, model, rule, time, 0.0, _ample(state, model, rule)))
    work = SEARCH_COST * cheapest_step(world, trial, longest)[1]
    leeway = leeway_of(world, state, rule)
    steps = math.sqrt(shared_needs(state, model, leeway)[0])
    if rule.is_crowd:
        steps = max(steps, _steps_to_come(trial, model, leeway, longest))
    return max(steps / rule.accuracy, 1 / longest) * _evaluation(int(world.sum(len(state.bodies)))) / work


def _ample(state: State, model: ForceModel, rule: StepRule) -> float:
    """Longer than the common step can be. A smooth crowd then needs no search for pairs, nor its memory."""
    own, rates = state.forces.self_gravity, np.empty(len(state.bodies))
    individual_rates((own, own, state.forces.potential), state.bodies.softening, rates)
    rate = quantile(model.gravity.world, rates, 1 - MOST_FAST)
    return 1.2 * rule.accuracy / math.sqrt(rate) if rate else math.inf


def _evaluation(count: int) -> float:
    return count * min(count / PAIRS_PER_BODY, 1) + OVERHEAD


def _steps_to_come(state: State, model: ForceModel, leeway: float, duration: float) -> float:
    """Shared ones in a unit of time, while the fastest bodies coast for this long.

    Their close encounters set that step, and a single moment may well have none.
    """
    world, steps = model.gravity.world, own_steps(state)
    share = min(WATCHED / int(world.sum(len(steps))), MOST_FAST)
    rows = np.flatnonzero((steps < quantile(world, steps, share)) & (state.bodies.softening > 0))
    if not world.sum(np.count_nonzero(state.bodies.mass[rows])):
        return 0.0
    bodies, among = state.bodies.rows(rows), replace(model.gravity, method="direct", theta=None)
    first, total = among(bodies), 0.0
    for _ in range(MOMENTS):
        bodies.position += bodies.velocity * (duration / MOMENTS)
        forces = among(bodies)
        forces.acceleration += state.forces.self_gravity[rows] - first.acceleration
        forces.potential += state.forces.potential[rows] - first.potential
        total += math.sqrt(shared_needs(State(bodies, forces), ForceModel.isolated(among), leeway)[0])
    return total / MOMENTS
