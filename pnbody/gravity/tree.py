"""Gravity to a given tolerance, or at a given opening angle, from a tree shared among the ranks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.dominant import add_dominant, dominant_bodies
from pnbody.gravity.forces import Census, Effort, Forces, Guide
from pnbody.gravity.local_tree import build_tree, split_domains
from pnbody.kernels import threaded
from pnbody.kernels.floor import raise_to_floor
from pnbody.kernels.spline import as_flag
from pnbody.kernels.tree import Columns
from pnbody.kernels.walk import DEPTH
from pnbody.parallel.essential import import_essential
from pnbody.parallel.world import World

MOST_PASSES = 5
LAX, LAX_BODIES = 1.5, 10  # a pass stands if no more bodies were allowed over this many times their due error
MOST_LAX = 4  # and if none was allowed more than this: the worst errors are about 2 tolerances without it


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

    def evaluate(guide: Guide) -> Forces:
        forces = _evaluate(world, light, G, kernel, accuracy, effort, guide)
        if dominant is not None:
            with effort.timing("walk"):
                add_dominant(world, bodies, G * bodies.mass, dominant, kernel, forces)
        return forces

    return evaluate(guide) if guide else _without_guide(world, evaluate, len(bodies), unwanted)


def barnes_hut_forces(
    world: World, bodies: Bodies, G: float, kernel: str, accuracy: Accuracy, guide: Guide | None
) -> Forces:
    """The guide only balances the domains. Collective."""
    return _evaluate(world, bodies, G, kernel, accuracy, Effort(), guide or _blank_guide(len(bodies)))


def _blank_guide(count: int) -> Guide:
    """It allows any error."""
    return Guide(np.full(count, np.inf), np.zeros(count, np.float32))


def _without_guide(world: World, evaluate: Callable, count: int, unwanted: int) -> Forces:
    """The errors allowed follow the accelerations, so start roughly and repeat until the two agree.

    That takes two passes, or more where pulls cancel, as on a lattice. Collective.
    """
    guide = _blank_guide(count)
    for _ in range(MOST_PASSES - 1):
        forces = evaluate(guide)
        assumed, guide = guide.strength, forces.guide
        guide.strength[:unwanted] = np.inf
        lax, too_lax = world.sum([np.count_nonzero(assumed > f * guide.strength) for f in (LAX, MOST_LAX)])
        if lax <= LAX_BODIES and not too_lax:
            return forces
        del forces, assumed
    return evaluate(guide)


def _evaluate(
    world: World,
    bodies: Bodies,
    G: float,
    kernel: str,
    accuracy: Accuracy,
    effort: Effort,
    guide: Guide,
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
        field, tide, tallies = threaded.walk(local.tree, owned)
    effort.work, effort.bodies = float(field.cost.sum(dtype=np.float64)), owned
    effort.imported_cells, effort.imported_bodies = local.cells - cells, local.bodies - owned
    with effort.timing("return"):
        strength = lengths(field.acceleration)
        if accuracy.theta is None:
            raise_to_floor(local.tree, cells, strength)
        order = local.tree.bodies["row"][:owned].astype(np.int32)
        del local
        route = route.then(order)
        back = route.back().send
        strength = back(strength)
        acceleration, potential, cost = map(back, field)
        counts, (tide, depth) = world.sum_and_maximum(
            tallies[:, :DEPTH].sum(axis=0), np.array([tide, tallies[:, DEPTH].max()])
        )
        effort.census = Census._make([*counts.tolist(), int(depth)])
        return Forces(acceleration, potential, float(tide), effort, Guide(strength, cost), route)
