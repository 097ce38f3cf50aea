"""Osculating ellipses between two snapshots that are much of an orbit apart, or many orbits.

The size, the eccentricity, the plane and the periapsis go evenly from one snapshot's to the other's. So does
the mean longitude, by the whole number of turns that is nearest to the mean motion's. Both states are met.
Positions, velocities and accelerations are relative to what is orbited, and `mu` is G times its mass.
"""

from math import atan2, cos, inf, pi, sin, sqrt

import numpy as np

from pnbody_render.compiling import inlined, kernel
from pnbody_render.orbits import Legs, States
from pnbody_render.vectors import Vector, cross, dot, mix, norm, row_of, scaled

PERTURBED = 0.25  # of the centre's pull: with other forces beyond this, an orbit is no ellipse
RADIAL = 1e-12  # of 1 - e², under which an orbit has no plane
REVERSED = -0.99  # the cosine between two planes that no one turn joins
NEWTON_STEPS = 40  # enough for Kepler's equation at any e that is not radial


@kernel
def periods(
    legs: Legs, pulls: tuple[np.ndarray, np.ndarray], mu: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each period, infinite unless it is an ellipse at both ends; and the share of the other forces."""
    period, perturbation = np.full(len(mu), inf), np.full(len(mu), inf)
    for body in range(len(mu)):
        a0, spin0, other0 = _fit(legs.start, pulls[0], body, mu[body])
        a1, spin1, other1 = _fit(legs.end, pulls[1], body, mu[body])
        are_bound = a0 > 0 and a1 > 0 and dot(spin0, spin1) > REVERSED * norm(spin0) * norm(spin1)
        if are_bound and other0 < PERTURBED and other1 < PERTURBED:
            period[body] = 2 * pi * sqrt(((a0 + a1) / 2) ** 3 / mu[body])
            perturbation[body] = max(other0, other1)
    return period, perturbation


@kernel
def on_ellipses(legs: Legs, mu: np.ndarray, span: float, share: float, count: int) -> np.ndarray:
    """Points round each ellipse after this share of the span. The first is where its body is."""
    points = np.empty((len(mu), count, 3))
    for body in range(len(mu)):
        a0, e0, mean0, pole0, apse0 = _elements(legs.start, body, mu[body])
        a1, e1, mean1, pole1, apse1 = _elements(legs.end, body, mu[body])
        back = _tilted(apse1, pole1, pole0)
        precession = atan2(dot(pole0, cross(apse0, back)), dot(apse0, back))
        expected = span * (sqrt(mu[body] / a0**3) + sqrt(mu[body] / a1**3)) / 2
        turns = np.rint((expected - (mean1 - mean0 + precession)) / (2 * pi))
        mean = mean0 + share * (mean1 - mean0 + 2 * pi * turns)

        a, e, pole = (
            a0 + share * (a1 - a0),
            e0 + share * (e1 - e0),
            _unit(mix(pole0, 1 - share, pole1, share)),
        )
        turned = mix(apse0, cos(share * precession), cross(pole0, apse0), sin(share * precession))
        apse = _tilted(turned, pole0, pole)
        across, first = scaled(cross(pole, apse), sqrt(1 - e * e)), _eccentric_anomaly(mean, e)
        for point in range(count):
            anomaly = first + 2 * pi * point / count
            x = mix(apse, a * (cos(anomaly) - e), across, a * sin(anomaly))
            for axis in range(3):
                points[body, point, axis] = x[axis]
    return points


@inlined
def _fit(states: States, pull: np.ndarray, body: int, mu: float) -> tuple[float, Vector, float]:
    """The semi-major axis, or 0 if there is no ellipse; the angular momentum; the other forces' share."""
    x, v = row_of(states.position, body), row_of(states.velocity, body)
    r, spin = norm(x), cross(x, v)
    a = 1 / (2 / r - dot(v, v) / mu)
    other = norm(mix(row_of(pull, body), r * r / mu, x, 1 / r))
    return a if dot(spin, spin) > RADIAL * mu * a > 0 else 0.0, spin, other


@inlined
def _elements(states: States, body: int, mu: float) -> tuple[float, float, float, Vector, Vector]:
    """a, e, the mean anomaly, and the directions of the pole and the periapsis."""
    x, v = row_of(states.position, body), row_of(states.velocity, body)
    r, spin = norm(x), cross(x, v)
    a, pole = 1 / (2 / r - dot(v, v) / mu), _unit(spin)
    e_cos, e_sin = 1 - r / a, dot(x, v) / sqrt(mu * a)
    e, anomaly = sqrt(e_cos**2 + e_sin**2), atan2(e_sin, e_cos)
    true = atan2(sqrt(1 - e * e) * sin(anomaly), cos(anomaly) - e)
    return a, e, anomaly - e_sin, pole, mix(x, cos(true) / r, cross(pole, x), -sin(true) / r)


@inlined
def _eccentric_anomaly(mean: float, e: float) -> float:
    """Kepler's equation is convex up to the apocentre, so Newton's method falls to its root from above."""
    mean -= 2 * pi * np.rint(mean / (2 * pi))
    anomaly = min(abs(mean) + e, pi)
    for _ in range(NEWTON_STEPS):
        step = (anomaly - e * sin(anomaly) - abs(mean)) / (1 - e * cos(anomaly))
        anomaly -= step
        if step < 1e-9:
            break
    return anomaly if mean >= 0 else -anomaly


@inlined
def _tilted(x: Vector, pole: Vector, new_pole: Vector) -> Vector:
    """A vector in one plane, after the least rotation that makes that plane the other."""
    return mix(x, 1.0, mix(pole, 1.0, new_pole, 1.0), -dot(x, new_pole) / (1 + dot(pole, new_pole)))


@inlined
def _unit(x: Vector) -> Vector:
    return scaled(x, 1 / norm(x))
