"""Positions to measure gravity on. Each function takes a count and a seed, and makes a system of size 1."""

import numpy as np


def _isotropic(radius: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    direction = rng.normal(size=(len(radius), 3))
    return direction * (radius / np.linalg.norm(direction, axis=1))[:, None]


def plummer(count: int, seed: int = 0) -> np.ndarray:
    """Cut at 99.9% of its mass."""
    rng = np.random.default_rng(seed)
    return _isotropic((rng.uniform(0, 0.999, count) ** (-2 / 3) - 1) ** -0.5, rng)


def hernquist(count: int, seed: int = 0) -> np.ndarray:
    """Cut at 99% of its mass."""
    rng = np.random.default_rng(seed)
    root = np.sqrt(rng.uniform(0, 0.99, count))
    return _isotropic(root / (1 - root), rng)


def thin_disc(count: int, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    radius, angle = rng.gamma(2, size=count), rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), rng.normal(0, 0.02, count)])


def clumps(count: int, seed: int = 0) -> np.ndarray:
    """Thirty Plummer spheres of very different sizes."""
    rng = np.random.default_rng(seed)
    which, sizes = rng.integers(30, size=count), 10 ** rng.uniform(-3, -0.5, (30, 1))
    return plummer(30, seed + 1)[which] + plummer(count, seed + 2) * sizes[which]


def unequal_clumps(count: int, size: float, mass: float, distance: float) -> list[tuple[np.ndarray, float]]:
    """A Plummer sphere, and a smaller one with two thirds of the bodies. Each comes with its bodies' mass."""
    host, clump = plummer(count // 3), plummer(count - count // 3, 1) * size + [distance, 0, 0]
    return [(host, 1 / len(host)), (clump, mass / len(clump))]


def cube(count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, (count, 3))


def plane(count: int, seed: int = 0) -> np.ndarray:
    return cube(count, seed) * [1, 1, 0]


def line(count: int, seed: int = 0) -> np.ndarray:
    return cube(count, seed) * [1, 0, 0]


def lattice(count: int, dimensions: int = 3) -> np.ndarray:
    """About `count` evenly spaced bodies. None is at the centre, where no error could be a relative one."""
    side = 2 * round(count ** (1 / dimensions) / 2)
    return np.indices([side] * dimensions + [1] * (3 - dimensions)).reshape(3, -1).T / side


def galaxy(count: int, seed: int = 0) -> np.ndarray:
    """An exponential disc, a Hernquist bulge and a Hernquist halo, with 30, 10 and 60% of the bodies."""
    rng = np.random.default_rng(seed)
    in_disc, in_bulge = 3 * count // 10, count // 10
    disc = thin_disc(in_disc, seed + 1)
    disc[:, 2] = rng.logistic(0, 0.05, in_disc)  # sech²(z / 0.1)
    bulge, halo = 0.2 * hernquist(in_bulge, seed + 2), 6 * hernquist(count - in_disc - in_bulge, seed + 3)
    return rng.permutation(np.concatenate([disc, bulge, halo]))
