"""Small systems with known answers, and simulations of them."""

import numpy as np
from benchmarks.few import EIGHT_PERIOD, figure_eight, pythagorean
from benchmarks.timing import simulation

from pnbody.core.bodies import Bodies

__all__ = ["EIGHT_PERIOD", "figure_eight", "in_id_order", "kepler", "pair", "pythagorean", "simulation"]


def in_id_order(running):
    order = np.argsort(running.state.bodies.id)
    return running.state.bodies.map(lambda column: column[order])


def kepler(anomaly, e):
    """The time since pericentre, position and velocity at an eccentric anomaly, with G M = a = 1."""
    sine, cosine, minor = np.sin(anomaly), np.cos(anomaly), np.sqrt(1 - e**2)
    velocity = np.array([-sine, minor * cosine, 0]) / (1 - e * cosine)
    return anomaly - e * sine, np.array([cosine - e, minor * sine, 0]), velocity


def pair(e, anomaly=0.0):
    sides, (_, position, velocity) = np.array([[0.5], [-0.5]]), kepler(anomaly, e)
    return Bodies.of(sides * position, velocity=sides * velocity, mass=0.5)
