"""Compiling the kernels once for each host, and not once for each rank."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

import numpy as np

from pnbody.bodies import Bodies
from pnbody.diagnostics import measure
from pnbody.errors import InputError
from pnbody.gravity import Gravity
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.solver import THETA
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import safe_step
from pnbody.kernels.compiling import CACHE, UNSAVED
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World


def warm_up(
    world: World, tolerance: float, announce: Callable[[], None], cubes: bool = False, kernel: str = "plummer"
) -> None:
    """If the cache lacks this tolerance's kernels, say so and fill it while most ranks sleep. Collective.

    `cubes` asks for those of barnes-hut too. `kernel` is the softening's.
    """
    names = [f"order-{Accuracy.of(tolerance).order}"] + ["cubes"] * cubes
    marks = [CACHE / (name if kernel == "plummer" else f"{name}-{kernel}") for name in names]
    is_lacking = not all(map(os.path.exists, marks))  # Path.exists can raise
    if not world.maximum(int(is_lacking)):
        return
    compiles = world.on_this_host().rank == 0 and is_lacking
    with world.together(), _caching():
        if is_lacking:
            CACHE.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=CACHE).close()
    announce()
    if compiles:
        _call_every_kernel(tolerance, cubes, kernel)
    world.rest()
    with world.together(), _caching():
        if compiles:
            if UNSAVED:
                raise UNSAVED[0]
            for mark in marks:
                mark.touch()


@contextmanager
def _caching() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{CACHE}: cannot keep compiled kernels here ({error.strerror}). "
            "Set PNBODY_CACHE to a folder that you can write."
        ) from error


def _call_every_kernel(tolerance: float, cubes: bool, kernel: str) -> None:
    alone, bodies = World.alone(), Bodies.of(np.arange(3000.0).reshape(-1, 3), mass=1.0)
    exact_sum(alone, bodies.mass)
    for method in ("direct", "tree"):
        forces = Gravity(alone, 1.0, method, tolerance, kernel=kernel)(bodies)
    if cubes:
        Gravity(alone, 1.0, "barnes-hut", theta=THETA, kernel=kernel)(bodies)
    measure(alone, bodies, forces)
    safe_step(alone, State(bodies, forces))
