"""The `adaptive` integrator: Gauss-Radau collocation of order 15 (Everhart 1985; Rein and Spiegel 2015).

Within a step the acceleration is a polynomial through eight nodes. Its values there are guessed from the step
before, and swept until they agree with the positions that they imply. Positions, velocities and the time each
carry their rounding error in a second number, and forces see it, so a close pass loses no digits.
"""

import math
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import legendre, polynomial

from pnbody.integrators.few import Few, Masses, pull, separation
from pnbody.kernels.compiling import call_address, inlined, kernel

INNER = 7  # nodes besides the step's start
STEP_FRACTION = 0.25  # of the shortest pair time: 36 steps round a circle, with errors under round-off
SETTLED = 1e-14  # a sweep that changes accelerations by less leaves errors hundreds of times smaller still
MOST_SWEEPS = 12
FURTHEST_GUESS = 3  # steps: the last polynomial says nothing of what lies further beyond it


def _tables() -> tuple[np.ndarray, ...]:
    """The nodes; and the integrals of their Lagrange polynomials, in exact arithmetic."""
    radau = legendre.Legendre([0] * INNER + [1, 1])
    roots = np.sort(radau.roots().real)[1:]
    roots -= radau(roots) / radau.deriv()(roots)
    nodes = [Fraction(node) for node in (roots + 1) / 2]
    scales, once, twice = [], [], []
    for node in nodes:
        others = [Fraction(0), *(other for other in nodes if other != node)]
        scales.append(1 / math.prod(node - other for other in others))
        terms = list(enumerate(polynomial.polyfromroots(np.array(others)) * scales[-1]))
        once.append([sum(c * t ** (n + 1) / (n + 1) for n, c in terms) for t in [*nodes, Fraction(1)]])
        twice.append(
            [sum(c * t ** (n + 2) / ((n + 1) * (n + 2)) for n, c in terms) for t in [*nodes, Fraction(1)]]
        )
    by_end = (np.array(table, float).T.copy() for table in (once, twice))
    return np.array(nodes, float), np.array(scales, float), *by_end


# The integrals have a row for each node, and one for the step's end.
NODES, SCALES, PART_WAY, TWICE = _tables()
ONCE = PART_WAY[INNER].copy()


class Radau(NamedTuple):
    """What the method carries from step to step, and its scratch."""

    position_low: np.ndarray
    velocity_low: np.ndarray
    change: np.ndarray  # (bodies, 3, nodes): the acceleration at each node, less that at the step's start
    times: np.ndarray  # the time left to the target, its rounding error, and the last step
    evaluations: np.ndarray  # one count
    guess: np.ndarray
    # The address of a C function to call with each node, once `spare` holds its offsets and pulls.
    hook: int = 0

    @classmethod
    def of(cls, count: int) -> Self:
        lows, change = np.zeros((2, count, 3)), np.zeros((count, 3, INNER))
        return cls(lows[0], lows[1], change, np.zeros(3), np.zeros(1, np.int64), np.empty((INNER + 1, INNER)))

    def aim(self, span: Fraction) -> None:
        """Put the target this far ahead."""
        self.times[0] = float(span)
        self.times[1] = float(span - Fraction(self.times[0]))

    def left(self) -> Fraction:
        return Fraction(self.times[0]) + Fraction(self.times[1])


@kernel
def radau_steps(few: Few, masses: Masses, radau: Radau, most: int, shortest: float, longest: float) -> int:
    """Take up to `most` steps, and count them. Stop at the target, or before a step under `shortest`."""
    steps = 0
    while steps < most and radau.times[0] > 0:
        dt = min(natural_step(few, masses, radau), longest)
        if not dt >= shortest:
            break
        radau_step(few, masses, radau, dt)
        steps += 1
    pull(masses, few.position, radau.position_low, few.acceleration, few.potential)
    return steps


@kernel
def coming_radau_step(few: Few, masses: Masses, radau: Radau) -> float:
    return natural_step(few, masses, radau)


@inlined
def natural_step(few: Few, masses: Masses, radau: Radau) -> float:
    """From each pair's time to fall together or to fly past.

    A rule that compares a body's acceleration with its change would stall where pulls cancel.
    """
    count, rate2 = len(masses.mu), 0.0
    for first in range(0, len(few.position), count):
        for a in range(count):
            for b in range(min(a, masses.sources)):
                x, y, z = separation(few.position, radau.position_low, first + a, first + b)
                u, v, w = separation(few.velocity, None, first + a, first + b)
                distance2 = x * x + y * y + z * z + max(masses.softening2[a], masses.softening2[b])
                speed2 = u * u + v * v + w * w + (masses.mu[a] + masses.mu[b]) / math.sqrt(distance2)
                if not speed2 <= rate2 * distance2:
                    rate2 = speed2 / distance2
    return STEP_FRACTION / math.sqrt(rate2)


@inlined
def radau_step(few: Few, masses: Masses, radau: Radau, dt: float) -> None:
    """A step of `dt`, or to the target if that is nearer. It leaves the potential as it was."""
    times = radau.times
    if dt >= times[0]:
        dt, times[0], times[1] = times[0] + times[1], 0.0, 0.0
    else:
        times[0], times[1] = _added(times[0], times[1], -dt)
    _guess(radau, dt / times[2])
    times[2], before = dt, np.inf
    for _ in range(MOST_SWEEPS):
        unsettled = _sweep(few, masses, radau, dt)
        radau.evaluations[0] += INNER
        if not SETTLED < unsettled < before:
            break
        before = unsettled
    _finish(few, radau, dt)
    pull(masses, few.position, radau.position_low, few.acceleration, None)
    radau.evaluations[0] += 1


@inlined
def _guess(radau: Radau, ratio: float) -> None:
    """Continue the last step's polynomial over this step, which is `ratio` times as long."""
    weights, old = radau.guess, radau.guess[INNER]
    for k in range(INNER + 1):
        t = 1 + ratio * NODES[k] if k < INNER else 1.0
        whole = t
        for j in range(INNER):
            whole *= t - NODES[j]
        for j in range(INNER):
            weights[k, j] = SCALES[j] * whole / (t - NODES[j])
    for k in range(INNER):
        for j in range(INNER):
            weights[k, j] = weights[k, j] - old[j] if ratio <= FURTHEST_GUESS else 0.0
    for i in range(len(radau.change)):
        for axis in range(3):
            for j in range(INNER):
                old[j] = radau.change[i, axis, j]
            for k in range(INNER):
                radau.change[i, axis, k] = _dot(weights[k], old)


@inlined
def _sweep(few: Few, masses: Masses, radau: Radau, dt: float) -> float:
    """Visit each node in turn. Return the largest relative change in a body's accelerations."""
    offset, trial, sizes = few.spare[0], few.spare[1], few.spare[2]
    for i in range(len(offset)):
        sizes[i, 0] = sizes[i, 1] = 0
    for k in range(INNER):
        t = NODES[k] * dt
        for i in range(len(offset)):
            for axis in range(3):
                bend = 0.5 * t * t * few.acceleration[i, axis] + dt * dt * _dot(
                    TWICE[k], radau.change[i, axis]
                )
                offset[i, axis] = radau.position_low[i, axis] + bend + t * few.velocity[i, axis]
        pull(masses, few.position, offset, trial, None)
        if radau.hook:
            call_address(radau.hook, k)
        for i in range(len(offset)):
            for axis in range(3):
                change = trial[i, axis] - few.acceleration[i, axis]
                sizes[i, 0] += abs(change - radau.change[i, axis, k])
                sizes[i, 1] += abs(trial[i, axis])
                radau.change[i, axis, k] = change
    worst = 0.0
    for i in range(len(offset)):
        if sizes[i, 0] > worst * sizes[i, 1]:
            worst = sizes[i, 0] / sizes[i, 1]
    return worst


@inlined
def _finish(few: Few, radau: Radau, dt: float) -> None:
    for i in range(len(few.position)):
        for axis in range(3):
            change, a = radau.change[i, axis], few.acceleration[i, axis]
            x, x_low = few.position[i, axis], radau.position_low[i, axis]
            v, v_low = few.velocity[i, axis], radau.velocity_low[i, axis]
            x, x_low = _added(x, x_low, dt * (v_low + dt * (0.5 * a + _dot(TWICE[INNER], change))))
            few.position[i, axis], radau.position_low[i, axis] = _added(x, x_low, dt * v)
            v, v_low = _added(v, v_low, dt * _dot(ONCE, change))
            few.velocity[i, axis], radau.velocity_low[i, axis] = _added(v, v_low, dt * a)


@inlined
def _dot(weights: np.ndarray, values: np.ndarray) -> float:
    total = 0.0
    for j in range(INNER):
        total += weights[j] * values[j]
    return total


@inlined
def _added(high: float, low: float, term: float) -> tuple[float, float]:
    """high + low + term as a rounded sum and its error (Knuth's two-sum)."""
    total = high + term
    virtual = total - high
    low += (high - (total - virtual)) + (term - virtual)
    high = total + low
    return high, low - (high - total)
