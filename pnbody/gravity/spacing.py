"""How far apart neighbouring bodies are, read off the leaves of the tree."""

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.local_tree import build_tree, split_domains
from pnbody.kernels.tree import Columns
from pnbody.parallel.world import World

EDGE_PER_RADIUS = 1.45  # of a cube as large as a leaf, roughly: good to 10% on uniform random bodies


def local_spacing(world: World, bodies: Bodies, tolerance: float) -> np.ndarray:
    """Each body's density^(-1/3) of bodies with mass; 0 for a tracer, and where they coincide. Collective.

    The tolerance does not change the result: it picks the kernels that the run has compiled.
    """
    zeros, accuracy = np.zeros_like(bodies.mass), Accuracy.of(tolerance)
    columns = Columns(bodies.position, zeros, bodies.mass, bodies.id, 1.0, zeros, 1.0)
    domain = split_domains(world, columns, zeros, accuracy.stretch2)
    local = build_tree(world, domain, accuracy.order)
    cells = local.tree.cells[: local.cells]
    leaves = cells[(cells["child"] == 0) & (cells["held"] > 0)]
    leaves = leaves[np.argsort(leaves["first"])]
    edges = EDGE_PER_RADIUS * leaves["radius"] / np.cbrt(leaves["count"]) * (leaves["mass"] > 0)
    route = domain.route.then(local.tree.bodies["row"][: local.bodies].astype(np.int32))
    return route.back().send(np.repeat(edges, leaves["count"]))
