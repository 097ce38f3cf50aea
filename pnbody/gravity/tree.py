"""Gravity to a given tolerance from a tree shared among the ranks."""

import os
from dataclasses import dataclass

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity.dominant import add_dominant, dominant_bodies
from pnbody.gravity.forces import Effort, Forces
from pnbody.gravity.local_tree import build_tree, split_domains
from pnbody.kernels.tree import SOURCES, TRACERS, Field, Tree
from pnbody.kernels.walk import NO_ROOM, scratch, walk
from pnbody.parallel.essential import import_essential
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World

FLOOR = 0.1  # of the median acceleration: no error is measured against less
LARGEST_WEIGHT = 1e300  # stands for 1 / 0


@dataclass(frozen=True)
class Accuracy:
    order: int
    threshold: float  # the error that one interaction may make, relative to the acceleration
    stretch2: float

    @classmethod
    def of(cls, tolerance: float) -> "Accuracy":
        return cls(
            int(os.environ.get("ORDER", 5)), tolerance * float(os.environ.get("THR", 1)), 4 / tolerance
        )


def tree_forces(
    world: World, bodies: Bodies, mass: np.ndarray, accuracy: Accuracy, previous: Forces | None
) -> Forces:
    """The pull of the gravitational parameters `mass` on all the bodies. Collective."""
    effort, dominant = Effort(), dominant_bodies(world, mass)
    light = mass if dominant is None else mass * ~dominant
    if previous is None:  # the allowed errors follow the accelerations, so get those roughly first
        previous = _evaluate(world, bodies, light, np.zeros_like(mass), np.zeros_like(mass), accuracy, effort)
    assert previous.strength is not None and previous.cost is not None
    floor = max(FLOOR * quantile(world, previous.strength, 0.5), 1 / (accuracy.threshold * LARGEST_WEIGHT))
    weight = (1 / accuracy.threshold) / np.maximum(previous.strength, floor)
    forces = _evaluate(world, bodies, light, weight, previous.cost, accuracy, effort)
    if dominant is not None:
        with effort.timing("walk"):
            add_dominant(world, bodies, mass, dominant, forces)
    return forces


def _evaluate(
    world: World,
    bodies: Bodies,
    mass: np.ndarray,
    weight: np.ndarray,
    cost: np.ndarray,
    accuracy: Accuracy,
    effort: Effort,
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
        strength = np.sqrt(x * x + y * y + z * z)
        return Forces(acceleration, potential, float(world.maximum(tide)), effort, strength, cost, route)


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
