"""The softened gravity of a galaxy's pieces, in units of G and of its disc's mass and scale length.

The disc is summed in rings about each field point. There the sum factors into the disc's mean round a ring,
times the ring's pull, so any pair law will do. No sum goes through BLAS, whose bits depend on threads.
"""

import numpy as np

from pnbody.gravity.law import pair_field
from pnbody.models.eddington import enclosed_mass
from pnbody.models.parts import felt_mass

FARTHEST = 40  # scale lengths from a field point, beyond which there is no disc
RINGS, ANGLES, LAYERS = 800, 128, 400
SHELLS, NODES = 80, 16
TINY = 1e-300
FINEST = 0.01  # of the thickness: rings and layers are evenly spaced up to this, and in proportion beyond


def surface_density(radius: np.ndarray) -> np.ndarray:
    return np.exp(-radius) / (2 * np.pi)


def layering(height: np.ndarray, thickness: float) -> np.ndarray:
    """The share of a column's mass in a unit of height: sech²(z / z₀) / 2z₀."""
    fall = np.exp(-2 * np.abs(height) / thickness)
    return 2 * fall / (1 + fall) ** 2 / thickness


def disc_field(
    radius: np.ndarray, height: np.ndarray, thickness: float, kernel: str, softening: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pulls towards the axis and towards the plane, by radius and height."""
    ring, width = _midpoints(FINEST * thickness, FARTHEST, RINGS)
    below, depth = _midpoints(FINEST * thickness, height.max() + 10 * thickness, LAYERS)
    potential, tide = pair_field(kernel, 1.0, ring[:, None] ** 2 + below**2, softening)
    under, over = (layering(height[:, None] + sign * below, thickness) * depth for sign in (-1, 1))
    ring_potential = np.einsum("sd,zd->sz", potential, under + over)
    ring_pull = np.einsum("sd,zd->sz", tide * below, under - over)

    cosine = np.cos((np.arange(ANGLES) + 0.5) * np.pi / ANGLES)
    area = 2 * np.pi * ring * width
    mass, slope = np.empty((2, len(radius), RINGS))  # of each ring, and how it falls as its centre moves out
    for row, centre in enumerate(radius):
        along = centre + ring[:, None] * cosine
        distance = np.sqrt(along**2 + ring[:, None] ** 2 * (1 - cosine**2))
        density = surface_density(distance)
        mass[row], slope[row] = area * density.mean(axis=1), area * (density * along / distance).mean(axis=1)
    return np.einsum("rs,sz->rz", slope, ring_potential), np.einsum("rs,sz->rz", mass, ring_pull)


def mean_density(radius: np.ndarray, thickness: float) -> np.ndarray:
    """The disc's, over spheres."""
    top = np.tanh(radius / thickness)[:, None]
    height = thickness * np.arctanh(top * (np.arange(LAYERS) + 0.5) / LAYERS)
    return (top * surface_density(np.sqrt(radius[:, None] ** 2 - height**2))).mean(axis=1) / (2 * radius)


def felt_within(radius: np.ndarray, density: np.ndarray, kernel: str, softening: float) -> np.ndarray:
    """The unsoftened mass within each radius that pulls as this spherical density does.

    Softening spreads each body over shells. One of radius s counts the mass in a sphere that is s off centre.
    """
    mass = enclosed_mass(radius, density) + 4 * np.pi / 3 * radius[0] ** 3 * density[0]
    if not softening:
        return mass
    edges = softening * np.geomspace(1e-2, 1e2, SHELLS + 1)
    shares = np.diff(felt_mass(kernel, 1.0, edges, softening))
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    felt, r = np.zeros_like(radius), radius[:, None]
    for offset, share in zip(np.sqrt(edges[1:] * edges[:-1]), shares / shares.sum(), strict=True):
        half = np.minimum(r, offset)
        cut = np.maximum(r, offset) + half * nodes  # the radii of the shells that the sphere cuts
        caps = np.pi * cut * (r**2 - (cut - offset) ** 2) / offset
        in_caps = (half * weights * caps * _along(cut, radius, density)).sum(axis=1)
        felt += share * (in_caps + np.where(radius > offset, _along(abs(radius - offset), radius, mass), 0))
    return felt


def _along(at: np.ndarray, radius: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolation by power laws."""
    return np.exp(np.interp(np.log(at.clip(TINY)), np.log(radius), np.log(values.clip(TINY))))


def _midpoints(finest: float, end: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Places from 0 to `end`, and their weights in an integral."""
    step = np.arcsinh(end / finest) / count
    place = step * (np.arange(count) + 0.5)
    return finest * np.sinh(place), finest * np.cosh(place) * step
