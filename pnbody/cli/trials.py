"""The doctor's trials. Each is collective, and says what it found or raises `RunError` on every rank."""

import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pnbody.backends.compiling import CACHE
from pnbody.config.settings import Settings
from pnbody.core.bodies import Bodies
from pnbody.core.errors import RunError
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World
from pnbody.simulation.warm_up import warm_up

BLOCK = 4_000_000  # bytes that each rank sends or writes: enough to hide the latency
SLOW_LATENCY = 1e-3  # seconds; a step makes about a hundred collective calls
BODIES = 20_000  # enough for a tree of several levels, and for threads to share it


def messages(world: World) -> str:
    if world.size == 1:
        return "none on one rank. Start the doctor as you would a run: mpirun -n 8 pnbody doctor"
    latency = _median_seconds(world, lambda: world.sum(1), repeats=50)

    # Half the world away is most often another host.
    target, source = ((world.rank + way * (world.size // 2)) % world.size for way in (1, -1))
    block, ranks = _block(world.rank), np.arange(world.size)

    def pass_on() -> np.ndarray:
        return world.exchange(block, BLOCK * (ranks == target), BLOCK * (ranks == source))

    if world.sum(not np.array_equal(pass_on(), _block(source))):
        raise RunError("A message arrived changed. Try another MPI library, and tell the site's staff.")
    speed = BLOCK / _median_seconds(world, pass_on, repeats=5)
    found = f"{latency * 1e6:,.0f} µs for a sum over all ranks, {speed / 1e6:,.0f} MB/s from each to another"
    slow = ". That is slow: give each rank a core of its own, and use the site's MPI between hosts."
    return found + slow * (latency > SLOW_LATENCY)


def writing(world: World) -> str:
    path = Path(world.broadcast(f"pnbody-doctor-{uuid.uuid4().hex}"))
    neighbour = (world.rank + 1) % world.size
    block = _block(world.rank)
    try:
        with world.together(), _using_folder():
            if world.is_root:
                path.touch(exist_ok=False)
        with world.together(), _using_folder():
            if not path.exists():
                raise RunError(
                    f"Rank {world.rank}, on {socket.gethostname()}, does not see rank 0's files in "
                    f"{Path.cwd()}. Work in a folder that all hosts share."
                )
        seconds = _median_seconds(world, lambda: world.write_at(path, [(world.rank * BLOCK, block)]), 1)
        with world.together(), _using_folder():
            stored = np.fromfile(path, np.uint8, BLOCK, offset=neighbour * BLOCK)
            if not np.array_equal(stored, _block(neighbour)):
                raise RunError(
                    f"Rank {world.rank} does not read what rank {neighbour} wrote in {Path.cwd()}. "
                    "Check the disk's space and quota, or work on the site's parallel file system."
                )
    finally:
        with suppress(OSError):
            if world.is_root:
                path.unlink()
    megabytes = world.size * BLOCK / 1e6
    return f"{megabytes:,.0f} MB to one file at {megabytes / seconds:,.0f} MB/s, read back, in {Path.cwd()}"


def kernels(world: World) -> str:
    compiled = []
    warm_up(world, Settings(), lambda: compiled.append(True))
    if compiled:
        return "compiled, and now in the cache"
    if world.minimum(int(os.access(CACHE.folder, os.W_OK))):
        return "in the cache"
    return "in the cache, which is read-only: another --tolerance may need others"


def forces(world: World) -> str:
    bodies, expected = world.on_root(_sphere_and_its_field)
    mine = world.share(BODIES)
    field = _field(world, bodies.rows(mine))
    if differing := world.sum((field.view(np.int64) != expected[mine].view(np.int64)).any(axis=1).sum()):
        raise RunError(
            f"{differing:,} of {BODIES:,} bodies get other bits than on rank 0 alone. "
            "Use one kind of processor, and one installation of pnbody, on all hosts."
        )
    where = f"{world.size} ranks as on one" if world.size > 1 else "one rank, twice"
    return f"the same bits for {BODIES:,} bodies on {where}"


TRIALS = {"Messages": messages, "Writing": writing, "Kernels": kernels, "Forces": forces}


def _sphere_and_its_field() -> tuple[Bodies, np.ndarray]:
    position = np.random.default_rng(0).standard_t(3, (BODIES, 3))  # a core and a wide halo
    bodies = Bodies.of(position, mass=1 / BODIES, softening=0.01)
    return bodies, _field(World.alone(), bodies)


def _field(world: World, bodies: Bodies) -> np.ndarray:
    found = Gravity(world, G=1.0, tolerance=Settings().tolerance)(bodies)
    return np.column_stack([found.acceleration, found.potential])


def _block(rank: int) -> np.ndarray:
    return np.random.default_rng(rank).integers(256, size=BLOCK, dtype=np.uint8)


def _median_seconds(world: World, collective: Callable[[], object], repeats: int) -> float:
    """On the slowest rank."""
    world.sum(0)  # to start together
    ends = [time.perf_counter()]
    for _ in range(repeats):
        collective()
        ends.append(time.perf_counter())
    return float(world.maximum(np.median(np.diff(ends))))


@contextmanager
def _using_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write in the working folder ({error.strerror}). Work in one that you can write."
        ) from error
