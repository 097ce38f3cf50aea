"""Gravity to a given tolerance from a tree shared among the ranks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.dominant import add_dominant, dominant_bodies
from pnbody.gravity.forces import Effort, Forces, Guide
from pnbody.gravity.local_tree import build_tree, split_domains
from pnbody.kernels.tree import SOURCES, TRACERS, Field, Tree
from pnbody.kernels.walk import NO_ROOM, scratch, walk
from pnbody.parallel.essential import import_essential
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

FLOOR = 0.1  # of the median acceleration: no error is measured against less
MOST_PASSES = 5
LAX_SHARE = 0.002  # of the bodies, which may have been allowed over 1.5 times their due error
LARGEST_WEIGHT = 1e300  # stands for 1 / 0


def tree_forces(
    world: World, bodies: Bodies, mass: np.ndarray, accuracy: Accuracy, guide: Guide | None
) -> Forces:
    """The pull of the gravitational parameters `mass` on all the bodies. Collective."""
    effort, dominant = Effort(), dominant_bodies(world, mass)
    light = mass if dominant is None else mass * ~dominant
    evaluate = partial(_evaluate, world, bodies, light, accuracy, effort)
    if guide:
        forces = evaluate(_weight(world, guide, accuracy), guide.cost)
    else:
        forces = _without_guide(world, evaluate, accuracy, np.zeros_like(mass))
    if dominant is not None:
        with effort.timing("walk"):
            add_dominant(world, bodies, mass, dominant, forces)
    return forces


def _weight(world: World, guide: Guide, accuracy: Accuracy) -> np.ndarray:
    floor = max(FLOOR * quantile(world, guide.strength, 0.5), 1 / (accuracy.threshold * LARGEST_WEIGHT))
    return (1 / accuracy.threshold) / np.maximum(guide.strength, floor)


def _without_guide(world: World, evaluate: Callable, accuracy: Accuracy, zeros: np.ndarray) -> Forces:
    """The errors allowed follow the accelerations, so start roughly and repeat until the two agree.

    That takes two passes, or more where pulls cancel, as on a lattice.
    """
    weight = cost = zeros
    for _ in range(MOST_PASSES):
        forces = evaluate(weight, cost)
        needed = _weight(world, forces.guide, accuracy)
        lax, count = world.sum([int((needed > 1.5 * weight).sum()), len(weight)])
        if lax <= LAX_SHARE * count:
            break
        weight, cost = needed, forces.guide.cost
    return forces


def _evaluate(
    world: World,
    bodies: Bodies,
    mass: np.ndarray,
    accuracy: Accuracy,
    effort: Effort,
    weight: np.ndarray,
    cost: np.ndarray,
) -> Forces:
    with effort.timing("domains"):
        domain = split_domains(world, bodies, mass, weight, cost, accuracy.stretch2)
    with effort.timing("build"):
        local = build_tree(world, domain, accuracy.order)
        cells, owned = local.cells, local.bodies
    with effort.timing("exchange"):
        import_essential(world, local)
    with effort.timing("walk"):
        field, tide = _walk(local.tree, owned)
    effort.work, effort.bodies = float(field.cost.sum()), owned
    effort.imported_cells, effort.imported_bodies = local.cells - cells, local.bodies - owned
    with effort.timing("return"):
        route = domain.route.then(domain.bodies["row"])
        del domain, local
        acceleration, potential, cost = map(route.back().send, field)
        x, y, z = acceleration.T
        guide = Guide(np.sqrt(x * x + y * y + z * z), cost)
        return Forces(acceleration, potential, float(world.maximum(tide)), effort, guide, route)


def _walk(tree: Tree, owned: int) -> tuple[Field, float]:
    room = 1 << 16
    while True:
        field = Field(np.zeros((owned, 3)), np.zeros(owned), np.zeros(owned, np.float32))
        work = scratch(len(tree.order), room)
        roots = (SOURCES, TRACERS) if tree.cells[SOURCES]["count"] else ()
        tides = [walk(tree, root, 0, owned, work, field) for root in roots]
        if NO_ROOM not in tides:
            return field, max(tides, default=0.0)
        room *= 8
