"""Each code's curve of time against measured error. The peers are imported only when they are used.

Nothing is softened, because the codes soften by different laws, or not at all.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import pnbody
from benchmarks.reference import direct_sum, errors, sample
from benchmarks.timing import SPEED, STEP, best, started
from pnbody.backends.threads import THREADS
from pnbody.core.bodies import Bodies
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World

SAMPLE = 2000
TOLERANCES = (2e-2, 5e-3, 2e-3, 5e-4, 2e-4, 5e-5, 1e-5)
FEW = 500  # bodies, to compile on


class Point(NamedTuple):
    setting: str
    seconds: float
    error: float


class Problem:
    """Bodies of equal mass, and the exact accelerations of a sample."""

    def __init__(self, position: np.ndarray) -> None:
        self.position, self.mass = position, np.full(len(position), 1 / len(position))
        self._sinks = sample(len(position), SAMPLE)
        self._exact, _ = direct_sum(position, self.mass, 0.0, self._sinks)

    def error(self, acceleration: np.ndarray) -> float:
        return float(np.quantile(errors(acceleration[self._sinks], self._exact), 0.99))

    def point(self, setting: str, solve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Point:
        solve(self.position[:FEW], self.mass[:FEW])
        seconds, acceleration = best(partial(solve, self.position, self.mass))
        return Point(setting, seconds, self.error(acceleration))


def in_a_run(problem: Problem) -> Iterator[Point]:
    THREADS.resize(1)
    world, count = World.alone(), len(problem.mass)
    before = problem.position - np.random.default_rng(2).normal(0, SPEED * STEP, (count, 3))
    state = started(Gravity(world, 1.0), Bodies.of(before, mass=problem.mass, id=np.arange(count)))
    state.bodies.position = problem.position[state.bodies.id]
    for tolerance in TOLERANCES:
        gravity = Gravity(world, 1.0, "tree", tolerance)
        gravity(Bodies.of(before[:FEW], mass=1.0))
        seconds, forces = best(partial(gravity, state.bodies, state.forces.hints))
        error = problem.error(forces.acceleration[np.argsort(state.bodies.id)])
        yield Point(f"tolerance {tolerance:.0e}", seconds, error)


def one_call(problem: Problem) -> Iterator[Point]:
    for tolerance in TOLERANCES:
        solve = partial(pnbody.accelerations, tolerance=tolerance, gravity="tree", threads=1)
        yield problem.point(f"tolerance {tolerance:.0e}", solve)


def pytreegrav_tree(problem: Problem) -> Iterator[Point]:
    """Monopoles are its fastest near an error of 1e-2, and quadrupoles near 1e-3."""
    from pytreegrav import Accel

    def point(theta: float, quadrupole: bool) -> Point:
        solve = partial(
            Accel, method="tree", parallel=False, theta=theta, quadrupole=quadrupole, group_size=16
        )
        return problem.point(f"θ = {theta:.2f}, {'quadrupoles' if quadrupole else 'monopoles'}", solve)

    yield point(0.7, False)
    theta = 0.62
    yield (first := point(theta, True))
    # Aim at the other side of 1e-3, so that the time there is interpolated. The error goes about as θ⁴.
    aim = 1.5e-3 if first.error < 1e-3 else 0.7e-3
    yield point(min(theta * (aim / first.error) ** 0.25, 1.0), True)


def rebound_tree(problem: Problem) -> Iterator[Point]:
    simulation = rebound_simulation(problem.position, problem.mass)
    simulation.root_size = 2.01 * np.abs(problem.position).max()
    simulation.gravity = "tree"
    for theta in (0.9, 0.6):
        simulation.opening_angle2 = theta**2
        seconds, _ = best(partial(rebound_evaluate, simulation))
        yield Point(f"θ = {theta:.2f}", seconds, problem.error(rebound_accelerations(simulation)))


def rebound_simulation(position: np.ndarray, mass: np.ndarray) -> Any:
    import rebound

    simulation, blank = rebound.Simulation(), rebound.Particle()
    for _ in mass:
        simulation.add(blank)
    simulation.set_serialized_particle_data(xyz=position, m=mass)
    return simulation


def rebound_evaluate(simulation: Any) -> None:
    """Its C routine alone, which builds the tree too."""
    import rebound

    rebound.clibrebound.reb_simulation_update_acceleration(ctypes.byref(simulation))


def rebound_accelerations(simulation: Any) -> np.ndarray:
    return np.array([(body.ax, body.ay, body.az) for body in simulation.particles])


def fmm3d(problem: Problem) -> Iterator[Point]:
    from fmm3dpy import lfmm3d

    def solve(eps: float, position: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Its kernel is 1 / 4πr."""
        return 4 * np.pi * lfmm3d(eps=eps, sources=position.T, charges=mass, pg=2).grad.T

    for eps in (1e-1, 1e-2, 1e-3):
        yield problem.point(f"eps {eps:.0e}", partial(solve, eps))


class Code(NamedTuple):
    package: str
    curve: Callable[[Problem], Iterator[Point]]


IN_A_RUN, ONE_CALL = "pnbody, in a run", "pnbody, one call"
CODES = {
    IN_A_RUN: Code("pnbody", in_a_run),
    ONE_CALL: Code("pnbody", one_call),
    "pytreegrav": Code("pytreegrav", pytreegrav_tree),
    "REBOUND": Code("rebound", rebound_tree),
    "fmm3dpy": Code("fmm3dpy", fmm3d),
}
