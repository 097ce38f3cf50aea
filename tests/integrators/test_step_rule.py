import math

import pytest
from runs import file_of, run, table

from pnbody.bodies import Bodies
from pnbody.dynamics import Dynamics
from pnbody.gravity import Gravity
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import ETA, PAIR_FRACTION, safe_step
from pnbody.kernels.encounters import FLYBY_FRACTION


def step(world, position, **columns):
    bodies = Bodies.of(position, **columns)
    gravity = Gravity(world, G=1.0, method="direct")
    return safe_step(State(bodies, gravity(bodies, None)), Dynamics(gravity, None))


PAIR = [[0, 0, 0], [4, 0, 0]]


def test_the_most_sharply_pulled_softened_body_sets_the_step(world):
    pull = 10 * 4 / 5**3
    assert step(world, PAIR, mass=[10, 1], softening=3) == pytest.approx(math.sqrt(2 * ETA * 3 / pull))


def test_the_tightest_pair_sets_the_step_of_unsoftened_bodies(world):
    assert step(world, [*PAIR, [100, 0, 0]], mass=1) == pytest.approx(PAIR_FRACTION * math.sqrt(4**3))


@pytest.mark.parametrize("drift", [0, 1000])
def test_a_fast_pair_takes_many_steps_to_meet(world, drift):
    velocity = [[drift + 50, 0, 0], [drift - 50, 0, 0]]
    assert step(world, PAIR, mass=1, velocity=velocity) == pytest.approx(FLYBY_FRACTION * 4 / 100)


def test_a_fast_flyby_keeps_its_energy(tmp_path):
    position, velocity = [[10, 0.025, 0], [-10, -0.025, 0]], [[-5, 0, 0], [5, 0, 0]]
    run(
        file_of(tmp_path / "pair.hdf5", position, velocity=velocity, mass=0.5),
        tmp_path / "out",
        "--t-end 4 --integrator leapfrog",
    )
    assert abs(table(tmp_path / "out/diagnostics.csv")["energy_error"]).max() < 1e-3


def test_nothing_limits_a_lone_body(world):
    assert step(world, [[1, 2, 3]], mass=1) == math.inf
