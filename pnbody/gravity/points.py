"""The field at points that are not bodies, within one process."""

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.gravity.solver import Gravity
from pnbody.gravity.tree import barnes_hut_forces, tree_forces
from pnbody.kernels import threaded
from pnbody.kernels.direct import as_sources


def field_at(gravity: Gravity, bodies: Bodies, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The acceleration and the potential. The tree's promise holds among the points alone."""
    world, G, kernel = gravity.world, float(gravity.G), gravity.kernel
    sources, probes = bodies.rows(bodies.mass > 0), Bodies.of(points)
    if gravity.method == "direct":
        table = as_sources(sources.position, sources.softening, G * sources.mass, kernel)
        acceleration, potential, _ = threaded.sum_pairs(
            probes.position, probes.softening, np.full(len(probes), -1), table
        )
    else:
        both = Bodies.joined([sources, probes])
        both.id[:] = np.arange(len(both))
        if gravity.theta is None:
            forces = tree_forces(world, both, G, kernel, gravity.accuracy, None, len(sources))
        else:
            forces = barnes_hut_forces(world, both, G, kernel, gravity.accuracy, None)
        acceleration = forces.acceleration[len(sources) :].copy()
        potential = forces.potential[len(sources) :].copy()
    if not (is_finite := np.isfinite(potential) & np.isfinite(acceleration).all(axis=1)).all():
        raise InputError(
            f"pnbody: point {is_finite.argmin()} lies on a body with no softening, "
            "so its field is infinite. Move it, or give a softening."
        )
    return acceleration, potential
