"""Gravity for plain arrays. Each call is on its own, also under mpirun: it sees just the bodies given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pnbody.api.arrays import bodies_of, column, vectors
from pnbody.bodies import Bodies
from pnbody.gravity import Forces, Gravity
from pnbody.kernels import threaded
from pnbody.parallel.world import World, cores_of_process
from pnbody.settings import Settings


def accelerations(
    positions: ArrayLike,
    masses: ArrayLike,
    softening: ArrayLike = 0.0,
    *,
    tolerance: float = 1e-3,
    G: float = 1.0,
    gravity: str = "auto",
    theta: float | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """The acceleration of each body, (N, 3), from all the others.

    `positions` is (N, 3). `masses` and `softening`, the Plummer length, are (N,) or one number for all; a
    pair uses the larger of its two softenings. `gravity` is "tree", "barnes-hut", "direct" (exact) or
    "auto". With the tree, 99% of the bodies have a relative error under `tolerance`, and none over ten times
    that. `theta` is the opening angle of barnes-hut, 0.5 by default, and chooses that method.
    `threads` changes no bits, and by default is all this process's cores.
    """
    return _forces(
        positions, masses, softening, tolerance=tolerance, G=G, gravity=gravity, theta=theta, threads=threads
    ).acceleration


def potentials(
    positions: ArrayLike,
    masses: ArrayLike,
    softening: ArrayLike = 0.0,
    *,
    tolerance: float = 1e-3,
    G: float = 1.0,
    gravity: str = "auto",
    theta: float | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """The potential at each body, (N,), from all the others. The arguments are those of `accelerations`."""
    return _forces(
        positions, masses, softening, tolerance=tolerance, G=G, gravity=gravity, theta=theta, threads=threads
    ).potential


def _forces(positions: ArrayLike, masses: ArrayLike, softening: ArrayLike, **keys: Any) -> Forces:
    if keys["threads"] is None:  # under mpirun the other ranks have the other cores
        keys["threads"] = cores_of_process() if World().size == 1 else 1
    if keys["theta"] is None:
        del keys["theta"]
    settings, bodies = Settings().updated(keys, "pnbody"), _bodies(positions, masses, softening)
    assert settings.threads is not None and settings.G is not None
    threaded.TEAM.resize(settings.threads)
    return Gravity.of(World.alone(), settings.G, settings, len(bodies))(bodies)


def _bodies(positions: ArrayLike, masses: ArrayLike, softening: ArrayLike) -> Bodies:
    """Their ids are their rows, so that an error names the row."""
    position = vectors("positions", positions)
    mass = column("masses", masses, position.shape[:1])
    return bodies_of(position, mass=mass, softening=softening, id=np.arange(len(position)))
