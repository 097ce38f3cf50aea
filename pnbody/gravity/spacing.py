"""How far apart neighbouring bodies are, read off the leaves of the tree."""

from dataclasses import replace

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.gravity.fmm import Fmm
from pnbody.parallel.world import World
from pnbody.tree.domains import Hints, decompose
from pnbody.tree.local_tree import build_tree

EDGE_PER_RADIUS = 1.45  # of a cube as large as a leaf, roughly: good to 10% on uniform random bodies


def local_spacing(world: World, bodies: Bodies, tolerance: float) -> np.ndarray:
    """Each body's density^(-1/3) of bodies with mass; 0 for a tracer, and where they coincide. Collective.

    The tolerance does not change the result: it picks the kernels that the run has compiled.
    """
    method, unsoftened = Fmm.of(tolerance), replace(bodies, softening=np.zeros(len(bodies)))
    domain = decompose(world, method, unsoftened, 1.0, Hints.blank(len(bodies)))
    local = build_tree(world, method, domain)
    cells = local.tree.cells[: local.cells]
    leaves = cells[(cells["child"] == 0) & (cells["held"] > 0)]
    leaves = leaves[np.argsort(leaves["first"])]
    edges = EDGE_PER_RADIUS * leaves["radius"] / np.cbrt(leaves["count"]) * (leaves["mass"] > 0)
    route = domain.route.then(local.tree.bodies["row"][: local.bodies].astype(np.int32))
    return route.back().send(np.repeat(edges, leaves["count"]))
