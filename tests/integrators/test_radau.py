import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laboratory import EIGHT_PERIOD, figure_eight, in_id_order, kepler, pair, pythagorean, simulation

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError


def after(bodies, time):
    running = simulation(bodies, t_end=time, snapshot_every=time)
    assert running.settings.integrator == "adaptive"
    running.advance(time)
    return running


def test_the_figure_eight_closes_and_keeps_its_energy():
    assert (
        abs(in_id_order(after(figure_eight(), EIGHT_PERIOD)).position - figure_eight().position).max() < 1e-12
    )
    assert after(figure_eight(), 100 * EIGHT_PERIOD).worst_error < 1e-14


def test_the_pythagorean_escaper_is_where_quadruple_precision_puts_it():
    running = after(pythagorean(), 70)
    assert in_id_order(running).position[0] == pytest.approx([6.933464, 20.261804, 0], abs=1e-3)
    assert abs(running.energy_error) < 1e-11


@given(st.floats(0, 0.9999), st.floats(0.1, 20), st.floats(-1e3, 1e3))
def test_any_ellipse_anywhere_follows_keplers_equation(e, anomaly, shift):
    bodies = pair(e, np.pi)
    bodies.position[:, 2] += shift
    time, position, velocity = kepler(np.pi + anomaly, e)
    found = np.subtract(*in_id_order(after(bodies, time - np.pi)).position)
    assert found == pytest.approx(
        position, abs=1e-13 / (1 - e) * max(1, np.linalg.norm(velocity)) * anomaly + 1e-13
    )


@pytest.mark.data
def test_the_fifteen_periodic_orbits_close(data):
    orbits = np.loadtxt(data / "nemo_3body.tab", usecols=(0, 1, 2))
    assert len(orbits) == 15
    for vx, vy, period in orbits:
        bodies = Bodies.of(
            [[-1, 0, 0], [1, 0, 0], [0, 0, 0]], velocity=np.outer([1, 1, -2], [vx, vy, 0]), mass=1
        )
        assert abs(in_id_order(after(bodies, period)).position - bodies.position).max() < 5e-3


@pytest.mark.parametrize(("settings", "mend"), [({"dt": 0.1}, "--dt"), ({"gravity": "tree"}, "direct")])
def test_it_refuses_what_it_cannot_honour(settings, mend):
    with pytest.raises(InputError, match=mend):
        simulation(pair(0.5), integrator="adaptive", **settings)
