"""Exact gravity: every rank gets all the sources, in id order, and sums over them for its own bodies."""

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity.forces import Effort, Forces
from pnbody.kernels import threaded
from pnbody.kernels.direct import as_sources
from pnbody.parallel.pool import Pool
from pnbody.parallel.world import World


def direct_forces(world: World, bodies: Bodies, mass: np.ndarray, kernel: str) -> Forces:
    """The pull of the gravitational parameters `mass` on all the bodies. Collective."""
    effort, massive = Effort(bodies=len(bodies)), np.flatnonzero(mass)
    with effort.timing("exchange"):
        pool = Pool(world, len(massive))
        columns = [bodies.position[massive], bodies.softening[massive], mass[massive]]
        table, ids = pool.joined(np.column_stack(columns)), pool.joined(bodies.id[massive])
    with effort.timing("walk"):
        order = np.argsort(ids)
        table, own = table[order], np.full(len(bodies), -1)
        own[massive] = np.searchsorted(ids[order], bodies.id[massive])
        sources = as_sources(table[:, :3], table[:, 3], table[:, 4], kernel)
        acceleration, potential, tides = threaded.sum_pairs(bodies.position, bodies.softening, own, sources)
    effort.work, effort.imported_bodies = len(bodies) * len(ids), len(ids) - len(massive)
    return Forces(acceleration, potential, float(world.maximum(tides.max(initial=0))), effort)
