"""Gravity to a given tolerance, or at a given opening angle, from a tree shared among the ranks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.dominant import add_dominant, dominant_bodies
from pnbody.gravity.forces import Census, Effort, Forces, Guide
from pnbody.gravity.local_tree import build_tree, split_domains
from pnbody.kernels import threaded
from pnbody.kernels.spline import as_flag
from pnbody.kernels.tree import Columns
from pnbody.kernels.walk import DEPTH
from pnbody.parallel.essential import import_essential
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

FLOOR = 0.1  # of the median acceleration: no error is measured against less
MOST_PASSES = 5
LAX_SHARE = 0.002  # of the bodies, which may have been allowed over 1.5 times their due error
LEAST_FLOOR = 1e-290  # stands for 0, and leaves a weight finite


def tree_forces(
    world: World,
    bodies: Bodies,
    G: float,
    kernel: str,
    accuracy: Accuracy,
    guide: Guide | None,
    unwanted: int = 0,
) -> Forces:
    """With no guide, the first `unwanted` rows serve only as sources, and may have any error. Collective."""
    effort, dominant = Effort(), dominant_bodies(world, bodies.mass)
    light = bodies if dominant is None else replace(bodies, mass=bodies.mass * ~dominant)
    evaluate = partial(_evaluate, world, light, G, kernel, accuracy, effort)
    forces = (
        evaluate(guide, _floor(world, guide.strength))
        if guide
        else _without_guide(world, evaluate, bodies.mass, unwanted)
    )
    if dominant is not None:
        with effort.timing("walk"):
            add_dominant(world, bodies, G * bodies.mass, dominant, kernel, forces)
    return forces


def barnes_hut_forces(
    world: World, bodies: Bodies, G: float, kernel: str, accuracy: Accuracy, guide: Guide | None
) -> Forces:
    """The guide only balances the domains. Collective."""
    guide = guide or _blank_guide(bodies.mass)
    return _evaluate(world, bodies, G, kernel, accuracy, Effort(), guide, 1.0)


def _blank_guide(column: np.ndarray) -> Guide:
    return Guide(np.zeros_like(column), np.zeros_like(column, np.float32))


def _floor(world: World, strength: np.ndarray) -> float:
    """Collective."""
    return max(FLOOR * quantile(world, strength, 0.5), LEAST_FLOOR)


def _without_guide(world: World, evaluate: Callable, column: np.ndarray, unwanted: int) -> Forces:
    """The errors allowed follow the accelerations, so start roughly and repeat until the two agree.

    That takes two passes, or more where pulls cancel, as on a lattice. Collective.
    """
    guide, floor = _blank_guide(column), np.inf
    for _ in range(MOST_PASSES - 1):
        forces = evaluate(guide, floor)
        assumed = np.maximum(guide.strength, floor)
        guide, floor = forces.guide, _floor(world, forces.guide.strength[unwanted:])
        guide.strength[:unwanted] = np.inf
        lax, count = world.sum([int((assumed > 1.5 * np.maximum(guide.strength, floor)).sum()), len(column)])
        if lax <= LAX_SHARE * (count - unwanted):
            return forces
        del forces, assumed
    return evaluate(guide, floor)


def _evaluate(
    world: World,
    bodies: Bodies,
    G: float,
    kernel: str,
    accuracy: Accuracy,
    effort: Effort,
    guide: Guide,
    floor: float,
) -> Forces:
    """Collective."""
    with effort.timing("domains"):
        columns = Columns(
            bodies.position,
            bodies.softening,
            bodies.mass,
            bodies.id,
            G,
            guide.strength,
            floor,
            accuracy.threshold,
        )
        domain = split_domains(world, columns, guide.cost, accuracy.stretch2, accuracy.theta)
    with effort.timing("build"):
        local = build_tree(world, domain, accuracy.order)
        local.tree = local.tree._replace(spline=as_flag(kernel))
        route, cells, owned = domain.route, local.cells, local.bodies
        del domain  # large tables go as soon as they can, because this function sets a run's peak memory
    with effort.timing("exchange"):
        import_essential(world, local)
    with effort.timing("walk"):
        field, tide, tallies = threaded.walk(local.tree, owned, accuracy.has_tides)
    effort.work, effort.bodies = float(field.cost.sum(dtype=np.float64)), owned
    effort.imported_cells, effort.imported_bodies = local.cells - cells, local.bodies - owned
    with effort.timing("return"):
        order = local.tree.bodies["row"][:owned].astype(np.int32)
        del local
        route = route.then(order)
        back = route.back().send
        acceleration, potential, cost = map(back, field[:3])
        tides = back(field.tide) if accuracy.has_tides else None
        guide = Guide(lengths(acceleration), cost)
        counts, (tide, depth) = world.sum_and_maximum(
            tallies[:, :DEPTH].sum(axis=0), np.array([tide, tallies[:, DEPTH].max()])
        )
        effort.census = Census._make([*counts.tolist(), int(depth)])
        return Forces(acceleration, potential, float(tide), effort, guide, route, tides)
