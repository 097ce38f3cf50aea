"""Keplerian orbital elements, to and from a relative position and velocity, for every conic.

One universal anomaly s (Danby 1988, §6.9) serves all three: E / √(1 − e), F / √(e − 1), or √2 tan(f / 2).
With q the pericentre, Kepler's equation is t √(μ / q³) = s + e s³ c₃((1 − e) s²), also at e = 1.
"""

import math
from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import lengths

ROUNDING = 1e-14  # an e this near 0 or 1 is that, and an orbit tilted by less, in radians, is flat
C3_SERIES = [(-1) ** k / math.factorial(2 * k + 3) for k in range(9)]  # exact to rounding for |z| < 1


class Elements(NamedTuple):
    """Angles are in degrees. A flat orbit has its node at 0, and a circle its periapsis at the node."""

    a: np.ndarray  # negative for a hyperbola, and infinite for a parabola
    e: np.ndarray
    inclination: np.ndarray
    node: np.ndarray
    periapsis_angle: np.ndarray
    anomaly: np.ndarray  # the mean one, negative on the way in; for a parabola Barker's D + D³ / 3
    pericentre: np.ndarray  # a (1 − e)


@np.errstate(all="ignore")
def elements_of(position: np.ndarray, velocity: np.ndarray, mu: np.ndarray) -> Elements:
    """`mu` is G times both masses. All are NaN where there is no orbital plane, or no mass."""
    spin, r = np.cross(position, velocity), lengths(position)
    (x, y, z), (hx, hy, hz), h = position.T, spin.T, lengths(spin)
    h = np.where((h > 0) & (mu > 0), h, np.nan)
    latus, tilt = h * h / mu, np.hypot(hx, hy) / h
    inclination = np.arctan2(tilt, hz / h)
    node = np.where(tilt < ROUNDING, 0.0, np.arctan2(hx / h, -hy / h))
    along, across = x * np.cos(node) + y * np.sin(node), y * np.cos(node) - x * np.sin(node)
    latitude = np.arctan2(across * np.cos(inclination) + z * np.sin(inclination), along)

    e_cos, e_sin = latus / r - 1, h * (position * velocity).sum(axis=1) / (mu * r)
    e = np.hypot(e_cos, e_sin)
    e = np.where(e < ROUNDING, 0.0, np.where(abs(e - 1) < ROUNDING, 1.0, e))
    f, gap = np.where(e == 0, latitude, np.arctan2(e_sin, e_cos)), np.sqrt(abs(1 - e))
    eccentric = 2 * np.arctan2(gap * np.sin(f / 2), np.sqrt(1 + e) * np.cos(f / 2))
    parabolic = np.sqrt(1 + e) * e_sin / e * r / latus
    s = np.select([e < 1, e > 1], [eccentric / gap, np.arcsinh(gap * parabolic) / gap], parabolic)
    mean, q = _kepler(s, e) * _mean_motion(e), latus / (1 + e)
    angles = np.degrees(inclination), _turned(node), _turned(latitude - f), np.degrees(mean)
    return Elements(q / (1 - e), e, *angles, q)


@np.errstate(all="ignore")
def state_of(orbit: Elements, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position and the velocity. The size is that of `pericentre`."""
    e, q = orbit.e, orbit.pericentre
    mean = np.where(e < 1, orbit.anomaly - 360 * np.round(orbit.anomaly / 360), orbit.anomaly)
    s = _universal_anomaly(np.radians(mean) / _mean_motion(e), e)
    z = (1 - e) * s * s
    sine, versine = s * _c1(z), s * s * _c1(z / 4) ** 2 / 2
    speed, wide = np.sqrt(mu / q) / (1 + e * versine), np.sqrt(1 + e)
    position = _oriented(orbit, q * (1 - versine), q * wide * sine)
    return position, _oriented(orbit, -speed * sine, speed * wide * (1 - (1 - e) * versine))


def _oriented(orbit: Elements, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = _rotated(x, y, orbit.periapsis_angle)
    y, z = _rotated(y, np.zeros_like(y), orbit.inclination)
    return np.column_stack([*_rotated(x, y, orbit.node), z]) + 0.0  # which makes -0.0 plain


def _rotated(x: np.ndarray, y: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Right angles are exact, so that a flat orbit stays in its plane."""
    both = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    cos, sin = np.where(degrees % 90 == 0, np.round(both), both)
    return cos * x - sin * y, sin * x + cos * y


def _turned(radians: np.ndarray) -> np.ndarray:
    """In degrees from 0 up to 360. A tiny negative angle would round to that."""
    return np.degrees(radians) % 360 % 360


def _mean_motion(e: np.ndarray) -> np.ndarray:
    """In units of √(μ / q³)."""
    return np.where(e == 1, math.sqrt(0.5), abs(1 - e) ** 1.5)


def _kepler(s: np.ndarray, e: np.ndarray) -> np.ndarray:
    z = (1 - e) * s * s
    c3 = np.where(abs(z) < 1, np.polynomial.polynomial.polyval(z, C3_SERIES), (1 - _c1(z)) / z)
    return s + e * s**3 * c3


def _universal_anomaly(time: np.ndarray, e: np.ndarray) -> np.ndarray:
    """Kepler's equation is convex up to the apocentre, so Newton's method falls to its root from above."""
    late, gap = abs(time), np.sqrt(abs(1 - e))
    widest = np.where(e < 1, np.pi, np.arcsinh(late * gap)) / gap
    s = np.fmin(np.fmin(late, np.cbrt(np.pi**2 * late / e)), widest)
    while True:
        closer = s - (_kepler(s, e) - late) / (1 + e * s * s * _c1((1 - e) * s * s / 4) ** 2 / 2)
        if not (closer < s).any():
            return np.copysign(s, time)
        s = np.fmin(closer, s)


def _c1(z: np.ndarray) -> np.ndarray:
    """Stumpff's sin(√z) / √z."""
    root = np.sqrt(abs(z))
    return np.where(z == 0, 1.0, np.where(z > 0, np.sin(root), np.sinh(root)) / root)
