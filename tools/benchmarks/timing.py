"""Timing calls, and gravity as it is inside a run: bodies in their domains, with hints from the last step."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from benchmarks import systems
from pnbody.analysis.diagnostics import measure
from pnbody.config.settings import Settings
from pnbody.core.bodies import Bodies
from pnbody.core.units import SYSTEMS
from pnbody.gravity.force_model import ForceModel
from pnbody.gravity.forces import Forces, migrate
from pnbody.gravity.solver import Gravity
from pnbody.integrators.schemes import Leapfrog
from pnbody.integrators.state import State
from pnbody.integrators.timestep import StepRule, shared_step
from pnbody.io import Contents
from pnbody.parallel.world import World
from pnbody.simulation import Simulation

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

    class Timed(ForceModel):
        def evaluate(self, *arguments: Any, **_: Any) -> Forces:
            began = time.perf_counter()
            forces = super().evaluate(*arguments)
            evaluations.append(time.perf_counter() - began)
            return forces

    model = Timed.isolated(gravity)
    for _ in range(steps):
        began = time.perf_counter()
        Leapfrog.step(state, STEP, model)
        measure(world, state.bodies, state.forces)
        shared_step(state, model, StepRule())
        wholes.append(time.perf_counter() - began)
    evaluation, whole = world.maximum([evaluations, wholes]).min(axis=1)
    return float(evaluation), float(whole)
