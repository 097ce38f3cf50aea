"""How a snapshot's mass is spread about its main core."""

from typing import NamedTuple

import numpy as np

from pnbody_render.bodies import Bodies, sample, weights
from pnbody_render.cores import SAMPLE, cores

FRACTIONS = 0.1, 0.25, 0.5, 0.75, 0.9
SHELLS = 40
MAIN = 0.25  # of the mass, which the main core holds most closely
FEWEST = 20  # bodies in the innermost shell


class Structure(NamedTuple):
    mass: float
    centre_of_mass: np.ndarray
    lagrangian_radii: np.ndarray  # those that hold FRACTIONS of the mass
    shell_radii: np.ndarray
    densities: np.ndarray


def structure(bodies: Bodies) -> Structure:
    """A few bodies have no core, so their radii are about the centre of mass."""
    shares = weights(bodies.mass)
    centre_of_mass = shares @ bodies.position
    centre = centre_of_mass if bodies.are_few else _main_centre(bodies)
    radius = np.linalg.norm(bodies.position - centre, axis=1)
    order = np.argsort(radius)
    radius, inside = radius[order], np.cumsum(shares[order])
    mass = float(bodies.mass.sum())
    radii = radius[np.searchsorted(inside, FRACTIONS)]
    return Structure(mass, centre_of_mass, radii, *_profile(radius, mass * inside))


def _main_centre(bodies: Bodies) -> np.ndarray:
    """Not the densest, which may be a small companion's, and only now and then."""
    some = bodies.take(sample(range(len(bodies)), SAMPLE))

    def reach(centre: np.ndarray) -> float:
        radius = np.linalg.norm(some.position - centre, axis=1)
        return float(np.quantile(radius, MAIN, weights=weights(some.mass), method="inverted_cdf"))

    return min((core.middle(bodies.position) for core in cores(bodies)), key=reach)


def _profile(radius: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shells thin out towards both ends of the sorted bodies, where the radius changes fastest."""
    count = len(radius)
    if count < 4 * FEWEST:
        return np.empty(0), np.empty(0)
    odds = np.geomspace(FEWEST / count, count / FEWEST, min(SHELLS, count // FEWEST))
    edges = (count * odds / (1 + odds)).astype(int)
    volume = 4 / 3 * np.pi * np.diff(radius[edges] ** 3)
    middle = np.sqrt(radius[edges[1:]] * radius[edges[:-1]])
    return middle[volume > 0], np.diff(inside[edges])[volume > 0] / volume[volume > 0]
