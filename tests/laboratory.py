"""Small systems with known answers, and simulations of them."""

import numpy as np

from pnbody.bodies import Bodies
from pnbody.formats.contents import Contents
from pnbody.parallel.world import World
from pnbody.settings import Settings
from pnbody.simulation import Simulation
from pnbody.units import SYSTEMS

EIGHT_PERIOD = 6.32591398292621


def simulation(bodies, world=None, **settings):
    contents = Contents(bodies.map(np.copy), 0.0, SYSTEMS["nbody"], False, False, ["all"], "")
    return Simulation(world or World.alone(), contents, Settings(**settings))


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


def figure_eight():
    r, v = (
        np.array([0.97000435669734, -0.24308753153583, 0]),
        np.array([-0.93240737144104, -0.86473146092102, 0]),
    )
    return Bodies.of([r, -r, 0 * r], velocity=[-v / 2, -v / 2, v], mass=1.0)


def pythagorean():
    return Bodies.of([[1, 3, 0], [-2, -1, 0], [1, -1, 0]], mass=[3, 4, 5])
