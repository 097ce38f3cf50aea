"""Adaptive steps that look out for the closest pass and the first escape, in the tables' first copy.

Both are placed inside their step, on the quintic through the positions, velocities and accelerations at its
two ends. Looking changes no step.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.integrators.few import FewGravity, FewState, separation
from pnbody.integrators.radau import LAST_STEP, LEFT, Radau, radau_steps

BISECTIONS = 30
TIE = 1e-6  # a pass must be closer by this part, about the quintic's error, or an orbit's repeats would count
DEEPEST_DIP = 0.9  # in a step a pair comes no closer than this part of its distance at either end


class Watch(NamedTuple):
    closest: np.ndarray  # distance, time, and the two rows
    escape: np.ndarray  # time and row; infinite until there is one
    far: float  # from every other mass, for an escaper
    before: np.ndarray  # position, velocity and acceleration at the step's start
    position: np.ndarray  # inside the step
    velocity: np.ndarray

    @classmethod
    def of(cls, count: int, far: float) -> Self:
        tables = np.empty((5, count, 3))
        return cls(np.full(4, np.inf), np.full(2, np.inf), far, tables[:3], tables[3], tables[4])


@kernel
def watched_steps(
    few: FewState, gravity: FewGravity, radau: Radau, watch: Watch, end: float, shortest: float
) -> bool:
    """Step to the target, whose time is `end`. False if a step under `shortest` stood in the way."""
    count, most = len(gravity.mu), np.int64(0)  # no step at first: the bodies may have been moved
    while True:
        for i in range(count):
            for axis in range(3):
                watch.before[0, i, axis] = few.position[i, axis]
                watch.before[1, i, axis] = few.velocity[i, axis]
                watch.before[2, i, axis] = few.acceleration[i, axis]
        if radau_steps(few, gravity, radau, most, shortest, np.inf) < most:
            return False
        dt, now = most * radau.times[LAST_STEP], end - radau.times[LEFT]
        _note_passes(few, gravity, watch, dt, now)
        if watch.escape[0] == np.inf:
            _note_escape(few, gravity, watch, dt, now)
        if not radau.times[LEFT] > 0:
            return True
        most = np.int64(1)


@inlined
def _note_passes(few: FewState, gravity: FewGravity, watch: Watch, dt: float, now: float) -> None:
    for a in range(len(gravity.mu)):
        for b in range(min(a, gravity.sources)):
            distance, opening = _range(few.position, few.velocity, a, b)
            if distance * DEEPEST_DIP > watch.closest[0]:
                continue
            early, late = 0.0, 1.0
            if dt > 0 and opening > 0 and _range(watch.before[0], watch.before[1], a, b)[1] < 0:
                for _ in range(BISECTIONS):
                    middle = (early + late) / 2
                    _interpolate(few, watch, dt, middle)
                    distance, opening = _range(watch.position, watch.velocity, a, b)
                    early, late = (early, middle) if opening > 0 else (middle, late)
            goes_on = watch.closest[1] > now - dt * (1 + TIE)  # the last step ended on the way into this pass
            if distance < watch.closest[0] * (1 if goes_on else 1 - TIE):
                watch.closest[0], watch.closest[1] = distance, now - (1 - late) * dt
                watch.closest[2], watch.closest[3] = b, a


@inlined
def _note_escape(few: FewState, gravity: FewGravity, watch: Watch, dt: float, now: float) -> None:
    row = _escaper(few.position, few.velocity, gravity, watch.far)
    if row < 0:
        return
    early, late = 0.0, 1.0
    for _ in range(BISECTIONS if dt > 0 else 0):
        middle = (early + late) / 2
        _interpolate(few, watch, dt, middle)
        found = _escaper(watch.position, watch.velocity, gravity, watch.far)
        early, late, row = (middle, late, row) if found < 0 else (early, middle, found)
    watch.escape[0], watch.escape[1] = now - (1 - late) * dt, row


@inlined
def _escaper(position: np.ndarray, velocity: np.ndarray, gravity: FewGravity, far: float) -> int:
    """The row of the lightest body that is far off, receding and unbound from the rest; or -1.

    It must be far from each of the rest, or a binary's member would pass for one once the third has left.
    """
    found = -1
    for a in range(len(gravity.mu)):
        rest = x = y = z = u = v = w = 0.0
        for b in range(gravity.sources):
            if b == a:
                continue
            mu = gravity.mu[b]
            dx, dy, dz = separation(position, None, a, b)
            if dx * dx + dy * dy + dz * dz < far * far:
                rest = 0.0
                break
            du, dv, dw = separation(velocity, None, a, b)
            rest, x, y, z = rest + mu, x + mu * dx, y + mu * dy, z + mu * dz
            u, v, w = u + mu * du, v + mu * dv, w + mu * dw
        if rest > 0:
            x, y, z, u, v, w = x / rest, y / rest, z / rest, u / rest, v / rest, w / rest
            # ½μv² − GmM/r, divided by μ so that it holds for a tracer too
            energy = (u * u + v * v + w * w) / 2 - (rest + gravity.mu[a]) / math.sqrt(x * x + y * y + z * z)
            if energy > 0 and x * u + y * v + z * w > 0 and (found < 0 or gravity.mu[a] < gravity.mu[found]):
                found = a
    return found


@inlined
def _range(position: np.ndarray, velocity: np.ndarray, a: int, b: int) -> tuple[float, float]:
    """A pair's distance, and r·v, which is positive while that grows."""
    x, y, z = separation(position, None, a, b)
    u, v, w = separation(velocity, None, a, b)
    return math.sqrt(x * x + y * y + z * z), x * u + y * v + z * w


@inlined
def _interpolate(few: FewState, watch: Watch, dt: float, s: float) -> None:
    """Set the watch's bodies to where they were a part `s` of the way through the step."""
    for i in range(len(watch.position)):
        for axis in range(3):
            x = watch.before[0, i, axis]
            v = watch.before[1, i, axis] * dt
            a = watch.before[2, i, axis] * dt * dt
            # What the start's parabola misses at the end, in position, velocity and acceleration:
            p = few.position[i, axis] - x - v - a / 2
            q = few.velocity[i, axis] * dt - v - a
            r = few.acceleration[i, axis] * dt * dt - a
            c3, c4, c5 = 10 * p - 4 * q + r / 2, -15 * p + 7 * q - r, 6 * p - 3 * q + r / 2
            watch.position[i, axis] = x + s * (v + s * (a / 2 + s * (c3 + s * (c4 + s * c5))))
            watch.velocity[i, axis] = (v + s * (a + s * (3 * c3 + s * (4 * c4 + s * 5 * c5)))) / dt
