"""Orbital elements, against REBOUND, Barker's equation and themselves."""

import numpy as np
import pytest
import rebound
from hypothesis import given
from hypothesis import strategies as st

from pnbody.core.elements import Elements, elements_of, state_of


def orbits(e, seed, inclination=None, count=200):
    random = np.random.default_rng(seed)
    q, angles = 10 ** random.uniform(-3, 3, count), random.uniform(-360, 360, (3, count))
    tilt = random.uniform(0, 180, count) if inclination is None else np.full(count, inclination)
    angles[2] *= 10.0 ** random.integers(-6, 1, count)  # many are near the pericentre
    return Elements(np.nan * q, np.full(count, e), tilt, *angles, q), 10 ** random.uniform(-5, 5, count)


def apart(found, true):
    return np.max(
        [np.linalg.norm(a - b, axis=1) / np.linalg.norm(b, axis=1) for a, b in zip(found, true, strict=True)]
    )


@given(
    st.sampled_from([0, 1e-15, 1e-13, 1e-8, 0.99]) | st.floats(0, 0.99),
    st.sampled_from([None, 0, 1e-13, 1e-9, 90, 180 - 1e-9, 180]),
    st.integers(0, 2**32),
)
def test_a_state_goes_to_elements_and_back(e, inclination, seed):
    orbit, mu = orbits(e, seed, inclination)
    state = state_of(orbit, mu)
    found = elements_of(*state, mu)
    assert apart(state_of(found, mu), state) < 1e-12
    assert apart(state_of(found._replace(pericentre=found.a * (1 - found.e)), mu), state) < 1e-12


@pytest.mark.parametrize("e", [1e-3, 0.3, 0.9, 0.999, 1.001, 1.5, 30])
def test_they_are_rebounds(e):
    orbit, mu = orbits(e, 1)
    orbit.inclination.clip(0.06, 179.94, out=orbit.inclination)
    orbit.anomaly[:] = np.random.default_rng(2).uniform(-170, 170, len(mu))
    position, velocity = state_of(orbit, mu)
    found = elements_of(position, velocity, mu)
    for k in range(len(mu)):
        peer = rebound.Simulation()
        peer.add(m=mu[k])
        peer.add(**dict(zip(("x", "y", "z", "vx", "vy", "vz"), [*position[k], *velocity[k]], strict=True)))
        theirs = peer.particles[1].orbit()
        for ours in (found, orbit._replace(a=orbit.pericentre / (1 - e))):
            assert [ours.a[k], ours.e[k]] == pytest.approx([theirs.a, theirs.e], rel=1e-10)
            angles = np.radians([column[k] for column in ours[2:6]])
            turned = angles - [theirs.inc, theirs.Omega, theirs.omega, theirs.M]
            assert abs(np.angle(np.exp(1j * turned))).max() < 1e-10


def test_a_parabola_follows_barkers_equation():
    tangent, one = np.array([-30, -1, 0, 0.5, 4.0]), np.ones(5)
    orbit = Elements(np.inf * one, one, *np.zeros((3, 5)), np.degrees(tangent + tangent**3 / 3), 2 * one)
    position, velocity = state_of(orbit, 3 * one)
    assert position[:, :2] == pytest.approx(2 * np.column_stack([1 - tangent**2, 2 * tangent]), abs=1e-11)
    assert (velocity**2).sum(axis=1) == pytest.approx(2 * 3 / np.linalg.norm(position, axis=1), rel=1e-14)
    found = elements_of(position, velocity, 3 * one)
    assert found.anomaly == pytest.approx(orbit.anomaly) and found.pericentre == pytest.approx(2)
    assert (found.a == np.inf).all()


@pytest.mark.parametrize("gap", [-1e-6, -1e-12, 1e-12, 1e-6])
def test_no_digits_are_lost_beside_the_parabola(gap):
    parabola, mu = orbits(1.0, 3)
    anomaly = parabola.anomaly * np.sqrt(2) * abs(1 - (1 + gap)) ** 1.5  # the same time from the pericentre
    state = state_of(parabola._replace(e=parabola.e + gap, anomaly=anomaly), mu)
    assert apart(state, state_of(parabola, mu)) < 10 * abs(gap)
    assert apart(state_of(elements_of(*state, mu), mu), state) < 1e-12


def test_a_flat_orbit_stays_in_its_plane_and_a_line_has_no_elements():
    for inclination in (0, 180):
        assert not np.array(state_of(*orbits(0.5, 4, inclination)))[..., 2].any()
    line = np.array([[1.0, 0, 0]])
    assert np.isnan(elements_of(line, line, np.ones(1))).all()
