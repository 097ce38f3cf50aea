"""Encounters with known answers. A tiny G makes the paths straight."""

import numpy as np
import pytest
from laboratory import in_id_order, simulation

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError

INTEGRATORS = ["leapfrog", "euler", "symplectic-euler", "rk4", "adaptive"]


def flyby(miss=0.0, speed=1.0, mass=(1.0, 3.0)):
    return Bodies.of([[-1, miss, 0], [0, 0, 0]], velocity=[[speed, 0, 0], [0, 0, 0]], mass=mass)


def after(bodies, duration, integrator="leapfrog", **settings):
    step = {} if integrator == "adaptive" else {"dt": 0.125, "t_end": duration}
    running = simulation(bodies, **{"G": 1e-30, "softening": 0.0} | step | settings, integrator=integrator)
    running.advance(duration)
    return running, in_id_order(running)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_merger_keeps_mass_momentum_and_centre_and_books_the_rest(integrator):
    running, left = after(flyby(0.05), 2, integrator, merge_distance=0.1)
    assert (left.id.tolist(), left.mass.tolist()) == ([2], [4])
    np.testing.assert_allclose(
        [left.position[0], left.velocity[0]], [[0.25, 0.0125, 0], [0.25, 0, 0]], 0, 1e-14
    )
    assert running.ledger == pytest.approx((1, 0, 0.375, 0, 0, -0.0375))
    assert abs(running.energy_error) < 1e-14


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_equal_balls_part_at_right_angles_along_their_line_of_centres(integrator):
    running, balls = after(flyby(0.06, mass=1.0), 2, integrator, bounce_distance=0.1)
    np.testing.assert_allclose(balls.velocity, [[0.36, 0.48, 0], [0.64, -0.48, 0]], 0, 1e-12)
    assert running.ledger[:3] == (0, 1, 0)
    assert running.totals.angular_momentum[2] + running.ledger.lz == pytest.approx(-0.06, abs=1e-14)


@pytest.mark.parametrize(
    ("miss", "counts"), [(0.019, (1, 0)), (0.021, (0, 1)), (0.099, (0, 1)), (0.101, (0, 0))]
)
@pytest.mark.parametrize("speed", [1, 1e4])
def test_the_closest_approach_decides_at_any_speed(miss, counts, speed):
    running, _ = after(flyby(miss, speed), 2, merge_distance=0.02, bounce_distance=0.1)
    assert running.ledger[:2] == counts


def test_a_blow_passes_down_a_row_of_balls_within_one_step():
    row = Bodies.of(np.arange(6)[:, None] * [1.0, 0, 0], mass=1.0)
    row.velocity[0, 0] = 100
    _, balls = after(row, 0.125, bounce_distance=0.5)
    assert balls.velocity[:, 0].tolist() == pytest.approx([0, 0, 0, 0, 0, 100])


def test_a_ball_between_walls_does_not_hang_the_step():
    trap = Bodies.of([[-1, 0, 0], [0, 0, 0], [1, 0, 0]], mass=[1, 0, 1])
    trap.velocity[1, 0] = 100
    assert after(trap, 0.125, bounce_distance=0.5)[0].ledger.bounces == 8


def test_tracers_meet_only_bodies_with_mass_and_do_not_move_them():
    three = Bodies.of([[-1, 0, 0], [-1, 0.01, 0], [0, 0, 0]], mass=[0, 0, 1])
    three.velocity[0, 0] = 1
    _, left = after(three, 2, merge_distance=0.1)
    assert left.id.tolist() == [2, 3] and not left.velocity[1].any()


def test_bodies_that_overlap_and_recede_merge_but_do_not_bounce():
    assert after(flyby(speed=-1), 1, merge_distance=1.5)[0].ledger[:2] == (1, 0)
    assert after(flyby(speed=-1), 1, bounce_distance=1.5)[0].ledger[:2] == (0, 0)


def test_adaptive_bounces_a_falling_pair_at_the_distance_and_time_of_keplers_law():
    """From rest at 1 to 1/2, with G M = 1, takes (1/2 + π/4) / √2."""
    fall = (0.5 + np.pi / 4) / np.sqrt(2)
    running, pair = after(flyby(speed=0, mass=0.5), 6 * fall, "adaptive", G=1.0, bounce_distance=0.5)
    assert running.ledger.bounces == 3 and abs(running.energy_error) < 1e-14
    np.testing.assert_allclose([pair.position[:, 0], pair.velocity[:, 0]], [[-1, 0], [0, 0]], 0, 1e-5)


def test_with_exact_forces_mergers_leave_the_energy_error_at_round_off():
    random = np.random.default_rng(1)
    cloud = Bodies.of(random.normal(size=(12, 3)), velocity=random.normal(0, 0.1, (12, 3)), mass=1 / 12)
    running, _ = after(cloud, 4, "adaptive", G=1.0, merge_distance=0.2, bounce_distance=0.3)
    assert running.ledger.merges > 3 and running.ledger.bounces > 0 and running.worst_error < 1e-13


def test_a_distance_within_which_everything_touches_fuses_few_bodies_and_is_refused_for_many():
    position = np.random.default_rng(1).random((5000, 3))
    assert after(Bodies.of(position[:60], mass=1.0), 0.125, merge_distance=9.0)[1].mass.tolist() == [60]
    with pytest.raises(InputError, match="smaller --merge-distance"):
        simulation(Bodies.of(position, mass=1.0), merge_distance=9.0, softening=0.1)


def test_bounces_cost_a_far_off_binary_none_of_its_digits():
    """At 1e8 a position is rounded to 1e-8, and `adaptive` carries the rest."""
    position = [[0, 0, 0], [0.6, 0, 0], [1e8, 0, 0], [1e8 + 1, 0, 0]]
    four = Bodies.of(position, velocity=[[0, 0, 0], [0, 0, 0], [0, -0.5, 0], [0, 0.5, 0]], mass=0.5)
    running, _ = after(four, 3, "adaptive", G=1.0, bounce_distance=0.5)
    assert running.ledger.bounces > 3 and running.worst_error < 1e-13
