import numpy as np
import pytest
import rebound
from hypothesis import given
from hypothesis import strategies as st

from pnbody.backends.compiling import kernel
from pnbody.integrators.kepler import MU, kepler_drift, orbit_table


@kernel
def _drift(table, count, dt):
    kepler_drift(table, count, dt)


def drifted(states, dt, mu=1.0):
    states = np.atleast_2d(states)
    table = orbit_table(len(states))
    table[:MU, : len(states)], table[MU] = states.T, mu
    _drift(table, len(states), float(dt))
    return table[:MU, : len(states)].T.copy()


def on_ellipse(e, anomaly):
    """The state for a = 1 at an eccentric anomaly, and the time since pericentre."""
    c, s, b = np.cos(anomaly), np.sin(anomaly), np.sqrt(1 - e * e)
    return np.array([c - e, b * s, 0, -s / (1 - e * c), b * c / (1 - e * c), 0]), anomaly - e * s


def on_hyperbola(e, anomaly):
    c, s, b = np.cosh(anomaly), np.sinh(anomaly), np.sqrt(e * e - 1)
    return np.array([e - c, b * s, 0, -s / (e * c - 1), b * c / (e * c - 1), 0]), e * s - anomaly


def on_parabola(_, tangent):
    speed = np.sqrt(2) / (1 + tangent**2)
    return np.array([1 - tangent**2, 2 * tangent, 0, -tangent * speed, speed, 0]), 2**0.5 * (
        tangent + tangent**3 / 3
    )


def check(conic, e, start, end):
    (first, began), (last, ended) = conic(e, start), conic(e, end)
    found, r = drifted(first, ended - began)[0], np.linalg.norm(last[:3])
    # Rounding the start changes the period, and so the time at which any place is reached.
    slip = 1e-13 * (1 + abs(ended - began)) * (1 + 1 / np.linalg.norm(first[:3]))
    assert np.linalg.norm(found[:3] - last[:3]) < slip * (r + np.linalg.norm(last[3:]))
    assert np.linalg.norm(found[3:] - last[3:]) < slip * (1 / r**2 + np.linalg.norm(last[3:]))


@given(st.floats(0, 0.9999), st.floats(-4, 4), st.floats(-1, 1) | st.floats(-500, 500))
def test_an_ellipse_follows_keplers_equation(e, start, change):
    check(on_ellipse, e, start, start + change)


@given(st.floats(1.001, 100), st.floats(-3, 3), st.floats(-12, 12))
def test_so_does_a_hyperbola(e, start, end):
    check(on_hyperbola, e, start, end)


@given(st.floats(-10, 10), st.floats(-100, 100))
def test_a_parabola_follows_barkers_equation(start, end):
    check(on_parabola, 1, start, end)


def test_any_orbit_goes_where_rebound_sends_it():
    for state in np.random.default_rng(1).normal(size=(30, 6)):
        peer = rebound.Simulation()
        peer.add(m=2.5)
        peer.add(**dict(zip(("x", "y", "z", "vx", "vy", "vz"), state, strict=True)))
        peer.integrate(3)
        assert drifted(state, 3, mu=2.5)[0] == pytest.approx(
            peer.particles[1].xyz + peer.particles[1].vxyz, abs=1e-10
        )


@pytest.mark.parametrize("dt", [0.01, 0.3, 30])
def test_no_orbit_changes_anothers_bits(dt):
    states = np.random.default_rng(2).normal(size=(37, 6))
    assert drifted(states, dt).tobytes() == b"".join(drifted(state, dt).tobytes() for state in states)
