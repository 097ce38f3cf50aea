"""The true error of a run's forces, from float64 direct sums for a sample of its bodies."""

from typing import NamedTuple

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity.solver import Gravity
from pnbody.gravity.tree import FLOOR, LEAST_FLOOR
from pnbody.kernels import threaded
from pnbody.kernels.direct import as_sources
from pnbody.parallel.pool import Pool
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World
from pnbody.scrambling import scrambled

BATCH = 4096  # bodies at a time, since an exact sum takes 500 bytes a number


class ForceErrors(NamedTuple):
    """Relative to each body's acceleration, or to a tenth of the sample's median where that is larger."""

    median: float
    percentile_99: float
    worst: float


def force_errors(gravity: Gravity, bodies: Bodies, acceleration: np.ndarray, count: int) -> ForceErrors:
    """Over `count` bodies, or all if there are fewer. The sample travels, and not the sources. Collective."""
    world = gravity.world
    rows = sample(world, bodies.id, count)
    pool = Pool(world, len(rows))
    position, softening, found = (
        pool.joined(column[rows]) for column in (bodies.position, bodies.softening, acceleration)
    )
    sources = as_sources(bodies.position, bodies.softening, gravity.G * bodies.mass, gravity.kernel)
    sources.softening2[: len(bodies)][bodies.mass == 0] = np.inf  # two tracers may share a point
    pull = threaded.sum_pairs(position, softening, pool.origins(rows), sources)[0]
    exact = np.concatenate([exact_sum(world, pull[None, k : k + BATCH]) for k in range(0, len(pull), BATCH)])

    strength = np.linalg.norm(exact, axis=1)
    floor = max(FLOOR * float(np.median(strength)), LEAST_FLOOR)
    errors = np.linalg.norm(found - exact, axis=1) / np.maximum(strength, floor)
    return ForceErrors(*np.percentile(errors, [50, 99, 100]).tolist())


def sample(world: World, ids: np.ndarray, count: int) -> np.ndarray:
    """This rank's rows among the `count` bodies whose scrambled ids are lowest. Collective."""
    keys = scrambled(ids)
    lowest = np.sort(world.concatenate(np.sort(keys)[:count]))[:count]
    return np.flatnonzero(keys <= lowest[-1])
