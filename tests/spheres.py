"""Systems of several scales, from Plummer spheres that are drawn here, and not by the package's models."""

from typing import NamedTuple

import numpy as np
from benchmarks.reference import direct_sum

import pnbody


class Sphere(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    mass: np.ndarray


def _directions(rng, count):
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1)[:, None]


def plummer(count, radius=1.0, mass=1.0, at=0.0, moving=0.0, seed=0):
    """In equilibrium with G = 1 (Aarseth, Hénon & Wielen 1974), and cut at 99% of its mass."""
    rng = np.random.default_rng([seed, count])
    r = (rng.uniform(0, 0.99, count) ** (-2 / 3) - 1) ** -0.5
    speed = np.sqrt(rng.beta(1.5, 4.5, count) * 2 * mass / radius / np.hypot(1, r))
    position, velocity = (_directions(rng, count) * size[:, None] for size in (r * radius, speed))
    velocity -= velocity.mean(axis=0)
    return Sphere(position + at, velocity + moving, np.full(count, mass / count))


def body(mass, at, moving=(0, 0, 0)):
    return Sphere(np.array([at], float), np.array([moving], float), np.array([mass], float))


def joined(*parts, **more):
    """As one system that names no part."""
    return pnbody.System(*map(np.concatenate, zip(*parts, strict=True)), **more)


def as_table(*parts):
    bodies = joined(*parts)
    columns = np.column_stack([bodies.mass, bodies.position, bodies.velocity])
    np.savetxt("bodies.csv", columns, delimiter=",", header="m,x,y,z,vx,vy,vz", comments="")
    return "bodies.csv"


def rows_of(parts):
    ends = np.cumsum([0, *(len(part.mass) for part in parts)])
    return [slice(*ends[k : k + 2]) for k in range(len(parts))]


def weakening(part, softening):
    """The share by which a softening lowers its binding energy, or its dispersion in equilibrium if more."""
    centred = part.position - part.position.mean(axis=0)
    (pull, depth), (soft_pull, soft_depth) = (direct_sum(centred, part.mass, eps) for eps in (0.0, softening))
    virial = np.sum(part.mass[:, None] * centred * soft_pull) / np.sum(part.mass[:, None] * centred * pull)
    return 1 - min(part.mass @ soft_depth / (part.mass @ depth), np.sqrt(virial))


def size_and_dispersion(bodies):
    """Medians, about the median."""
    return [
        np.median(np.linalg.norm(column - np.median(column, axis=0), axis=1))
        for column in (bodies.position, bodies.velocity)
    ]
