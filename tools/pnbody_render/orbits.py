"""Where a body is between two snapshots, from its position and velocity in both.

A path that the snapshots resolve is Hermite's cubic. On a faster orbit that cubic would cut through the
centre or fly far out, so there the radius and the angle about the centre are interpolated instead,
along a parabola in a close pass by a point mass. Every path meets both snapshots exactly.

Within this file the interval is the unit of time.
"""

from math import atan2, cos, inf, pi, sin, sqrt
from typing import NamedTuple

import numpy as np

from pnbody_render.compiling import inlined, kernel

Vector = tuple[float, float, float]

# A cubic serves while its end velocities differ from the chord by less than this share of the chord, or
# of the radius. On a circle that is one radian per snapshot, where it errs by 0.3% of the radius.
RESOLVED = 0.5
STEADY = 0.5  # an angular momentum that changes by less than this share tells how many turns were made
PLUNGING = 0.6  # a body whose radii explain less than this share of its sweep has passed close to the centre
BISECTIONS = 32


class States(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray


class Legs(NamedTuple):
    """Some bodies at the start and at the end of an interval."""

    start: States
    end: States


@kernel
def travel(
    bodies: Legs, centres: Legs, centres_now: np.ndarray, span: float, fastest: float, share: float
) -> np.ndarray:
    """Positions after this share of the span, each found relative to the nearest centre.

    A body that outruns `fastest` belongs to a binary, not to its centre, and goes straight. Where the
    centres are point masses, no speed is too high and `fastest` is infinite.
    """
    now = np.empty_like(bodies.start.position)
    for body in range(len(now)):
        centre = _nearest(bodies, body, centres)
        x0, v0 = _relative(bodies.start, body, centres.start, centre, span)
        x1, v1 = _relative(bodies.end, body, centres.end, centre, span)
        chord = _mix(x1, 1.0, x0, -1.0)
        bend = max(_norm(_mix(v0, 1.0, chord, -1.0)), _norm(_mix(v1, 1.0, chord, -1.0)))
        if bend > RESOLVED * _norm(chord) and max(_norm(v0), _norm(v1)) > fastest * span:
            x = _mix(x0, 1 - share, x1, share)
        elif bend <= RESOLVED * max(_norm(chord), min(_norm(x0), _norm(x1))):
            x = _curve(x0, v0, x1, v1, share)
        else:
            x = _arc(x0, v0, x1, v1, share, fastest == inf)
        for axis in range(3):
            now[body, axis] = centres_now[centre, axis] + x[axis]
    return now


@inlined
def _nearest(bodies: Legs, body: int, centres: Legs) -> int:
    nearest, least = 0, inf
    for centre in range(len(centres.start.position)):
        x0, _ = _relative(bodies.start, body, centres.start, centre, 1.0)
        x1, _ = _relative(bodies.end, body, centres.end, centre, 1.0)
        distance = _dot(x0, x0) + _dot(x1, x1)
        if distance < least:
            nearest, least = centre, distance
    return nearest


@inlined
def _relative(bodies: States, body: int, centres: States, centre: int, span: float) -> tuple[Vector, Vector]:
    return (
        _mix(_row(bodies.position, body), 1.0, _row(centres.position, centre), -1.0),
        _mix(_row(bodies.velocity, body), span, _row(centres.velocity, centre), -span),
    )


@inlined
def _curve(x0: Vector, v0: Vector, x1: Vector, v1: Vector, share: float) -> Vector:
    return (
        _cubic(x0[0], v0[0], x1[0], v1[0], share),
        _cubic(x0[1], v0[1], x1[1], v1[1], share),
        _cubic(x0[2], v0[2], x1[2], v1[2], share),
    )


@inlined
def _arc(x0: Vector, v0: Vector, x1: Vector, v1: Vector, share: float, is_kepler: bool) -> Vector:
    """Never farther from the centre than 1.25 times the larger of the two radii."""
    r0, r1, spin0, spin1 = _norm(x0), _norm(x1), _cross(x0, v0), _cross(x1, v1)
    spin = _mix(spin0, 0.5, spin1, 0.5)
    if r0 * r1 * _norm(spin) == 0:
        return _mix(x0, 1 - share, x1, share)
    axis = _scaled(spin, 1 / _norm(spin))
    sweep = atan2(_dot(axis, _cross(x0, x1)), _dot(x0, x1) - _dot(x0, axis) * _dot(x1, axis))
    angle, radius = sweep * share, r0 + (r1 - r0) * share
    expected = _norm(spin) / (r0 * r1)  # the sweep, had the body stayed at these radii
    if is_kepler and _dot(x0, v0) < 0 < _dot(x1, v1) and expected < PLUNGING * (sweep % (2 * pi)):
        sweep %= 2 * pi
        angle, radius = _parabola(r0, r1, sweep, share)
    elif _norm(_mix(spin1, 1.0, spin0, -1.0)) < STEADY * _norm(spin):
        sweep %= 2 * pi
        sweep += 2 * pi * max(np.rint((expected - sweep) / (2 * pi)), 0.0)
        # Slopes of at most three times the mean keep a cubic monotonic (Fritsch and Carlson 1980).
        rate0, rate1 = min(_norm(spin0) / r0**2, 3 * sweep), min(_norm(spin1) / r1**2, 3 * sweep)
        angle = _cubic(0.0, rate0, sweep, rate1, share)
        radius = _cubic(r0, _within(_dot(x0, v0) / r0, r0), r1, _within(_dot(x1, v1) / r1, r1), share)
    onward, back = _turned(x0, axis, angle), _turned(x1, axis, angle - sweep)
    direction = _mix(onward, (1 - share) / r0, back, share / r1)
    return _scaled(direction, radius / max(_norm(direction), 1e-9))


@inlined
def _parabola(r0: float, r1: float, sweep: float, share: float) -> tuple[float, float]:
    """The angle and radius in a close pass: a straight line in Levi-Civita's √(x + iy), with dt = r dτ."""
    start, dx, dy = sqrt(r0), sqrt(r1) * cos(sweep / 2) - sqrt(r0), sqrt(r1) * sin(sweep / 2)
    linear, square, cube = r0, start * dx, (dx**2 + dy**2) / 3  # t as a polynomial in τ
    tau, step = 0.5, 0.25
    for _ in range(BISECTIONS):
        is_early = tau * (linear + tau * (square + tau * cube)) < share * (linear + square + cube)
        tau, step = tau + step if is_early else tau - step, step / 2
    x, y = start + tau * dx, tau * dy
    return 2 * atan2(y, x), x**2 + y**2


@inlined
def _cubic(start: float, slope0: float, end: float, slope1: float, share: float) -> float:
    rise, rest = end - start, 1 - share
    return start + share * rise + share * rest * (rest * (slope0 - rise) - share * (slope1 - rise))


@inlined
def _turned(x: Vector, axis: Vector, angle: float) -> Vector:
    """Rodrigues' rotation."""
    flat = _mix(x, cos(angle), _cross(axis, x), sin(angle))
    return _mix(flat, 1.0, axis, _dot(axis, x) * (1 - cos(angle)))


@inlined
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _row(vectors: np.ndarray, row: int) -> Vector:
    return float(vectors[row, 0]), float(vectors[row, 1]), float(vectors[row, 2])


@inlined
def _scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def _mix(a: Vector, of_a: float, b: Vector, of_b: float) -> Vector:
    return a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b


@inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _norm(a: Vector) -> float:
    return sqrt(_dot(a, a))
