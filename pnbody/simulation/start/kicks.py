"""Changes to the velocities at the start. They go by id, so neither rows nor ranks matter."""

import numpy as np

from pnbody.config import defaults
from pnbody.core.bodies import Bodies, lengths, scrambled
from pnbody.core.errors import InputError
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World


def nudge(world: World, bodies: Bodies, change: float) -> None:
    """Add to the vx of the body with the lowest id. Collective."""
    lowest = min(world.collect(bodies.id.min(initial=np.iinfo(np.uint64).max)))
    bodies.velocity[bodies.id == lowest, 0] += change


def perturb(world: World, bodies: Bodies, percent: float, seed: int) -> None:
    """Kick all but the suns by this part of their speed about the centre of mass. Collective."""
    total, is_kicked = exact_sum(world, bodies.mass), ~defaults.suns(world, bodies.mass)
    drift = exact_sum(world, bodies.mass[:, None] / (total or 1) * bodies.velocity)
    speed = lengths(bodies.velocity[is_kicked] - drift)
    if not (world.sum(speed.any()) and _varies(world, bodies.velocity).any()):
        raise InputError(
            "perturbation is a part of each body's speed, but these bodies start at rest. Use nudge."
        )
    axes = _varies(world, bodies.position) | _varies(world, bodies.velocity)
    kick = percent / 100 * speed[:, None] * _directions(bodies.id[is_kicked], axes, seed)
    bodies.velocity[is_kicked] += kick


def _varies(world: World, vectors: np.ndarray) -> np.ndarray:
    least = world.minimum(vectors.min(axis=0, initial=np.inf))
    return world.maximum(vectors.max(axis=0, initial=-np.inf)) > least


def _directions(ids: np.ndarray, axes: np.ndarray, seed: int) -> np.ndarray:
    """Unit vectors within the `axes`. By rejection, since a sine may round differently in another row."""
    streams = np.random.default_rng(seed)
    directions, left = np.empty((len(ids), 3)), np.arange(len(ids))
    while len(left):
        bits = scrambled(scrambled(ids[left])[:, None] + streams.integers(2**64, size=3, dtype=np.uint64))
        point = ((bits >> 11) / 2**52 - 1) * axes
        length = lengths(point)
        is_inside = (length > 0) & (length <= 1)
        directions[left[is_inside]] = point[is_inside] / length[is_inside, None]
        left = left[~is_inside]
    return directions
