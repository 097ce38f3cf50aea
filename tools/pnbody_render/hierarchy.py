"""A few bodies in Jacobi coordinates, so that a moon goes round its planet and that round its sun."""

from functools import partial
from math import inf

import numpy as np
from scipy.spatial.distance import cdist

from pnbody_render.orbits import Legs, changed, travel


class Hierarchy:
    """Each row of `jacobi` but the last is a pair: its positive weights are one side, its negative the other.

    `inertia` places the centres of mass, where it is not the mass: a fixed point's has no bound.
    """

    def __init__(self, legs: Legs, mass: np.ndarray, span: float, inertia: np.ndarray | None = None) -> None:
        self.jacobi = jacobi = _jacobi(legs, mass, mass if inertia is None else inertia)
        self.to_positions = np.linalg.inv(jacobi)
        self.legs = changed(legs, lambda column: (jacobi @ column).astype(column.dtype))
        origin = changed(legs, lambda column: np.zeros_like(column[:1]))
        self.separations = partial(travel, self.legs, origin, origin.start.position, span, inf)

    def position(self, share: float) -> np.ndarray:
        return self.to_positions @ self.separations(share)


def _jacobi(legs: Legs, mass: np.ndarray, inertia: np.ndarray) -> np.ndarray:
    """The matrix from positions to the separations of ever wider pairs, and last to the centre of mass."""
    clumps, separations = np.eye(len(mass)), []  # a clump's row takes the centre of its mass
    while len(mass) > 1:
        apart = np.maximum(*(cdist(clumps @ each.position, clumps @ each.position) for each in legs))
        period = apart**1.5 / np.sqrt(mass + mass[:, None])
        np.fill_diagonal(period, inf)
        pair = list(np.unravel_index(period.argmin(), period.shape))
        separations.append(clumps[pair[0]] - clumps[pair[1]])
        joined = np.average(clumps[pair], axis=0, weights=inertia[pair])
        clumps = np.vstack([np.delete(clumps, pair, axis=0), joined])
        mass, inertia = (np.append(np.delete(each, pair), each[pair].sum()) for each in (mass, inertia))
    return np.vstack([*separations, clumps])
