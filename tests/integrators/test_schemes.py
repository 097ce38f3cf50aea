import numpy as np
import pytest
from laboratory import in_id_order, kepler, pair, simulation

from pnbody.config import defaults
from pnbody.core.bodies import Bodies
from pnbody.gravity.force_model import ForceModel
from pnbody.gravity.solver import Gravity
from pnbody.integrators import INTEGRATORS
from pnbody.integrators.schemes import Euler, Leapfrog
from pnbody.integrators.shared import Scheme
from pnbody.integrators.state import State


def started(world, bodies):
    gravity = Gravity(world, G=1.0, method="direct")
    return State(bodies, gravity(bodies, None)), ForceModel.isolated(gravity)


@pytest.mark.parametrize(
    ("name", "order"), [("euler", 1), ("symplectic-euler", 1), ("leapfrog", 2), ("rk4", 4)]
)
def test_halving_the_step_shows_the_order(name, order):
    time, position, _ = kepler(4, 0.5)

    def error(steps):
        running = simulation(pair(0.5), integrator=name, dt=time / steps, t_end=time, snapshot_every=time)
        running.advance(time)
        return np.linalg.norm(np.subtract(*in_id_order(running).position) - position)

    steps = 1000 if order == 4 else 20_000
    assert np.log2(error(steps) / error(2 * steps)) == pytest.approx(order, abs=0.05)


def test_euler_takes_both_updates_from_the_old_state(world):
    state, gravity = started(world, pair(0.5))
    x, v, a = state.position.copy(), state.velocity.copy(), state.acceleration.copy()
    Euler.step(state, 0.1, gravity)
    assert (state.position == x + 0.1 * v).all() and (state.velocity == v + 0.1 * a).all()


def test_leapfrog_steps_back_undo_steps_forward(world):
    state, gravity = started(world, pair(0.5))
    for dt in [0.05] * 50 + [-0.05] * 50:
        Leapfrog.step(state, dt, gravity)
    assert state.position == pytest.approx(pair(0.5).position, abs=1e-13)


def errors_over_10_000_orbits(name):
    running, errors = simulation(pair(0.5), integrator=name, dt=0.02, t_end=1e5, snapshot_every=1e5), []
    for _ in range(100):
        running.advance(628.32)
        errors.append(running.energy_error)
    return np.array(errors)


def test_euler_gains_energy_rk4_drifts_and_leapfrog_stays_bounded():
    gained, drifted, bounded = map(errors_over_10_000_orbits, ["euler", "rk4", "leapfrog"])
    assert gained.min() > 0.5 and gained[-1] > gained[0]
    assert (np.diff(drifted) < 0).all() and drifted[-1] / drifted[49] == pytest.approx(2, rel=0.05)
    assert abs(bounded[50:]).max() < 1.1 * abs(bounded[:50]).max() < 2e-3


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize("dt", [0.01, None])
@pytest.mark.parametrize("name", [name for name, kind in INTEGRATORS.items() if issubclass(kind, Scheme)])
def test_compiled_steps_are_those_that_python_takes(name, dt, count, monkeypatch):
    position, velocity = np.random.default_rng(1).normal(size=(2, count, 3))
    bodies = Bodies.of(position, velocity=0.3 * velocity, mass=np.arange(count) / count**2)
    runs = [simulation(bodies, integrator=name, dt=dt, softening=0.05, t_end=0.505)]
    monkeypatch.setattr(defaults, "MOST_ON_ONE_RANK", 0)
    runs.append(simulation(bodies, integrator=name, dt=dt, softening=0.05, t_end=0.505))
    for each in runs:
        each.advance(0.505)
    compiled, driven = runs
    assert type(compiled.integrator) is not type(driven.integrator)
    assert compiled.clock.steps == driven.clock.steps
    assert in_id_order(compiled).position == pytest.approx(in_id_order(driven).position, abs=1e-12)
