"""Planetary systems round a unit mass, with G = 1."""

import warnings

import numpy as np

import pnbody

ELEMENTS = ("a", "e", "inclination", "node", "periapsis_angle", "anomaly")
JUPITER, SATURN = (1e-3, 1, 0.05, 1, 10, 20, 30), (3e-4, 2.3, 0.05, 2, 100, 200, 130)


def planets(*rows):
    """Each row is a mass and the first few of its `ELEMENTS`."""
    mass, *elements = np.array([(*row, *[0] * (7 - len(row))) for row in [(1,), *rows]], float).T
    return pnbody.System.from_elements(mass, **dict(zip(ELEMENTS, elements, strict=True)))


def belt(count, mass, inner, outer, e=0.02, seed=1):
    """Rows for `planets`. The `mass` is that of each, and `e` the scale of a Rayleigh distribution."""
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(inner, outer, count), rng.rayleigh(e, count), np.degrees(rng.rayleigh(e / 2, count))
    return np.column_stack([np.full(count, mass), *shapes, *rng.uniform(0, 360, (3, count))]).tolist()


def evolved(system, duration, integrator="wisdom-holman", **keys):
    """The simulation after this time. An eccentric orbit's start may be far from virial balance."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*virial ratio")
        simulation = pnbody.Simulation(system, G=1, integrator=integrator, **keys)
    simulation.advance(duration)
    return simulation


def misses(simulation, reference):
    """The largest errors in a, relatively, and in e, among the bodies that the reference has."""
    ours, true = (each.gather()[: len(reference.bodies)].elements() for each in (simulation, reference))
    return abs(ours.a[1:] / true.a[1:] - 1).max(), abs(ours.e[1:] - true.e[1:]).max()
