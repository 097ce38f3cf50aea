"""Timing calls, and gravity as it is inside a run: bodies in their domains, guided by the step before."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from benchmarks import systems
from pnbody.bodies import Bodies
from pnbody.diagnostics import measure
from pnbody.dynamics import Dynamics
from pnbody.formats import Contents
from pnbody.gravity import Forces, Gravity, Guide, migrate
from pnbody.integrators.schemes import leapfrog
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import safe_step
from pnbody.parallel.world import World
from pnbody.settings import Settings
from pnbody.simulation import Simulation
from pnbody.units import SYSTEMS

SOFTENING = 1e-3
SPEED = 0.3  # along each axis, about that in a Plummer sphere with G = M = a = 1
STEP = 0.003  # so that a body moves by about a softening length

Result = TypeVar("Result")


def best(
    call: Callable[[], Result], clock: Callable[[], float] = time.process_time, patience: float = 1.5
) -> tuple[float, Result]:
    """The least seconds of five calls, or of as many as start within `patience` seconds, and the result."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) <= patience:
        began = clock()
        result = call()
        seconds.append(clock() - began)
    return min(seconds), result


def plummer_share(world: World, count: int) -> Bodies:
    """This rank's part of a Plummer sphere of unit mass. No rank makes the whole."""
    rows = world.share(count)
    return Bodies.of(
        systems.plummer(len(rows), seed=world.rank),
        velocity=np.random.default_rng([1, world.rank]).normal(0, SPEED, (len(rows), 3)),
        mass=1 / count,
        softening=SOFTENING,
        id=np.arange(rows.start, rows.stop),
    )


def simulation(
    bodies: Bodies, world: World | None = None, fields: Sequence = (), **settings: Any
) -> Simulation:
    """Of a copy of the bodies, with G = 1."""
    contents = Contents(bodies.map(np.copy), 0.0, SYSTEMS["nbody"], False, False, ["all"], "")
    return Simulation(world or World.alone(), contents, Settings(**settings), fields=fields)


def started(gravity: Gravity, bodies: Bodies) -> State:
    """Collective."""
    return State(*migrate(bodies, gravity(bodies)))


def time_steps(gravity: Gravity, state: State, steps: int = 3) -> tuple[float, float]:
    """The wall seconds of the best force evaluation and the best whole step. Collective."""
    world, evaluations, wholes = gravity.world, [], []

    def timed(bodies: Bodies, guide: Guide | None, elapsed: float) -> Forces:
        began = time.perf_counter()
        forces = gravity(bodies, guide)
        evaluations.append(time.perf_counter() - began)
        return forces

    for _ in range(steps):
        began = time.perf_counter()
        leapfrog(state, STEP, timed)
        measure(world, state.bodies, state.forces)
        safe_step(state, Dynamics(gravity, None))
        wholes.append(time.perf_counter() - began)
    evaluation, whole = world.maximum([evaluations, wholes]).min(axis=1)
    return float(evaluation), float(whole)
