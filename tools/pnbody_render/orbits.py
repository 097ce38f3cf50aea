"""Where a body is between two snapshots, from its position and velocity in both.

A path that the snapshots resolve is Hermite's cubic. On a faster orbit that cubic would cut through the
centre or fly far out, so there the radius and the angle about the centre are interpolated instead,
along a parabola in a close pass by a point mass. Every path meets both snapshots exactly.

Within this file the interval is the unit of time.
"""

from collections.abc import Callable
from math import atan2, cos, inf, pi, sin, sqrt
from typing import NamedTuple

import numpy as np

from pnbody_render.compiling import inlined, kernel
from pnbody_render.vectors import Vector, cross, dot, mix, norm, row_of, scaled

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


def changed(legs: Legs, change: Callable[[np.ndarray], np.ndarray]) -> Legs:
    return Legs(*(States(*map(change, states)) for states in legs))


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
        chord = mix(x1, 1.0, x0, -1.0)
        bend = max(norm(mix(v0, 1.0, chord, -1.0)), norm(mix(v1, 1.0, chord, -1.0)))
        if bend > RESOLVED * norm(chord) and max(norm(v0), norm(v1)) > fastest * span:
            x = mix(x0, 1 - share, x1, share)
        elif bend <= RESOLVED * max(norm(chord), min(norm(x0), norm(x1))):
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
        distance = dot(x0, x0) + dot(x1, x1)
        if distance < least:
            nearest, least = centre, distance
    return nearest


@inlined
def _relative(bodies: States, body: int, centres: States, centre: int, span: float) -> tuple[Vector, Vector]:
    return (
        mix(row_of(bodies.position, body), 1.0, row_of(centres.position, centre), -1.0),
        mix(row_of(bodies.velocity, body), span, row_of(centres.velocity, centre), -span),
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
    r0, r1, spin0, spin1 = norm(x0), norm(x1), cross(x0, v0), cross(x1, v1)
    spin = mix(spin0, 0.5, spin1, 0.5)
    if r0 * r1 * norm(spin) == 0:
        return mix(x0, 1 - share, x1, share)
    axis = scaled(spin, 1 / norm(spin))
    sweep = atan2(dot(axis, cross(x0, x1)), dot(x0, x1) - dot(x0, axis) * dot(x1, axis))
    angle, radius = sweep * share, r0 + (r1 - r0) * share
    expected = norm(spin) / (r0 * r1)  # the sweep, had the body stayed at these radii
    if is_kepler and dot(x0, v0) < 0 < dot(x1, v1) and expected < PLUNGING * (sweep % (2 * pi)):
        sweep %= 2 * pi
        angle, radius = _parabola(r0, r1, sweep, share)
    elif norm(mix(spin1, 1.0, spin0, -1.0)) < STEADY * norm(spin):
        sweep %= 2 * pi
        sweep += 2 * pi * max(np.rint((expected - sweep) / (2 * pi)), 0.0)
        # Slopes of at most three times the mean keep a cubic monotonic (Fritsch and Carlson 1980).
        rate0, rate1 = min(norm(spin0) / r0**2, 3 * sweep), min(norm(spin1) / r1**2, 3 * sweep)
        angle = _cubic(0.0, rate0, sweep, rate1, share)
        radius = _cubic(r0, _within(dot(x0, v0) / r0, r0), r1, _within(dot(x1, v1) / r1, r1), share)
    onward, back = _turned(x0, axis, angle), _turned(x1, axis, angle - sweep)
    direction = mix(onward, (1 - share) / r0, back, share / r1)
    return scaled(direction, radius / max(norm(direction), 1e-9))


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
    flat = mix(x, cos(angle), cross(axis, x), sin(angle))
    return mix(flat, 1.0, axis, dot(axis, x) * (1 - cos(angle)))


@inlined
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
