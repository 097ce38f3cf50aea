import numpy as np
import pytest

from pnbody.bodies import Bodies
from pnbody.gravity import Gravity
from pnbody.integrators.leapfrog import leapfrog
from pnbody.integrators.state import State

ECCENTRICITY = 0.5


def orbit(anomaly):
    """The time, position and velocity at an eccentric anomaly, with G M = a = 1."""
    e, sine, cosine = ECCENTRICITY, np.sin(anomaly), np.cos(anomaly)
    minor = np.sqrt(1 - e**2)
    velocity = np.array([-sine, minor * cosine, 0]) / (1 - e * cosine)
    return anomaly - e * sine, np.array([cosine - e, minor * sine, 0]), velocity


def separation_after(world, steps):
    _, position, velocity = orbit(0)
    sides = np.array([[0.5], [-0.5]])
    bodies = Bodies.of(sides * position, velocity=sides * velocity, mass=0.5)
    gravity = Gravity(world, G=1.0, method="direct")
    state = State(bodies, gravity(bodies, None))
    for dt in steps:
        leapfrog(state, dt, gravity)
    return state.bodies.position[0] - state.bodies.position[1]


def test_halving_the_step_quarters_the_distance_from_keplers_orbit(world):
    time, position, _ = orbit(4)
    coarse, fine = (np.linalg.norm(separation_after(world, [time / n] * n) - position) for n in (200, 400))
    assert coarse / fine == pytest.approx(4, rel=0.01)


def test_steps_back_undo_steps_forward(world):
    assert separation_after(world, [0.05] * 50 + [-0.05] * 50) == pytest.approx(orbit(0)[1], abs=1e-13)
