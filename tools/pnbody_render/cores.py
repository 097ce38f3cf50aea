"""The densest places among many bodies: the centres that the others go round."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pnbody_render.bodies import Bodies, sample, weights

SAMPLE = 8000  # finds a core that holds a few percent of the bodies
NEIGHBOURS = 24  # their distance gives a density to about 20%
MEMBERS = 300  # a peak is only noise unless it is the densest of this many bodies, which are then its core
SHIFTS = 5  # moves from the peak towards the middle of its members
FAINTEST = 0.02  # of the greatest density
MOST = 8


class Core(NamedTuple):
    rows: np.ndarray
    density: float

    def middle(self, column: np.ndarray) -> np.ndarray:
        return np.median(column[self.rows], axis=0)


def cores(bodies: Bodies) -> list[Core]:
    """The densest first. A body with most of the mass is the only core, as is the heaviest of a few."""
    heaviest = bodies.mass.argmax()
    if bodies.are_few or bodies.mass[heaviest] > bodies.mass.sum() / 2:
        return [Core(np.array([heaviest]), 1.0)]
    rows = sample(range(len(bodies)), SAMPLE)
    position = bodies.position[rows]
    tree = KDTree(position)
    distance, near = tree.query(position, NEIGHBOURS)
    radius = np.maximum(distance[:, -1] / (distance.max() or 1), 1e-12)
    density = weights(bodies.mass[rows])[near].sum(axis=1) / radius**3
    peaks = np.flatnonzero((density >= density[near].max(axis=1)) & (density >= FAINTEST * density.max()))
    found = []
    for peak in peaks[np.argsort(-density[peaks])][: MOST**2]:
        _, members = tree.query(position[peak], min(MEMBERS, len(rows) // 2))
        if density[peak] >= density[members].max():
            for _ in range(SHIFTS):
                _, members = tree.query(np.median(position[members], axis=0), len(members))
            found.append(Core(rows[members], float(density[peak])))
    return found[:MOST]
