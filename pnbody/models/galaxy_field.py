"""The softened gravity of an exponential sech² disc, in units of G, its mass and its scale length.

The disc is summed in rings about each field point. There the sum factors into the disc's mean round a ring,
times the ring's pull, so any pair law will do. No sum goes through BLAS, whose bits depend on threads.
"""

import numpy as np

from pnbody.gravity.laws import KERNELS

FARTHEST = 40  # scale lengths from a field point, beyond which there is no disc
RINGS, ANGLES, LAYERS = 1200, 128, 400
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
    potential, f = KERNELS[kernel]().array_pair(1.0, ring[:, None] ** 2 + below**2, softening)
    under, over = (layering(height[:, None] + sign * below, thickness) * depth for sign in (-1, 1))
    ring_potential = np.einsum("sd,zd->sz", potential, under + over)
    ring_pull = np.einsum("sd,zd->sz", f * below, under - over)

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


def _midpoints(finest: float, end: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Places from 0 to `end`, and their weights in an integral."""
    step = np.arcsinh(end / finest) / count
    place = step * (np.arange(count) + 0.5)
    return finest * np.sinh(place), finest * np.cosh(place) * step
