"""Closing in on a contact: how long a pair's curved path is sure to stay clear of it.

With r, v and a relative and R the distance of contact, r² − R² stays above the cubic
(r² − R²) + 2 r·v t + (v² + r·a) t² − C t³, where C bounds the rest of its Taylor series. A step to that
cubic's first root cannot pass a contact, however grazing, and the gap that it leaves goes as its cube. This
is conservative advancement, taken to second order.
"""

import numpy as np

from pnbody.core.bodies import dot, lengths

TOUCH = 1e-12  # of the distance of contact: a smaller gap is none
ROUNDING = 2.0**-51  # of a body's distance from the origin: its position is no better known
JERK = 2  # the most that a pull changes in a step, over itself: an adaptive step's changes by 1.4 at worst
SINK = 1e-6  # of the distance of contact: how far a resting pair falls between its rebounds
DEEPER = 0.05  # of its overlap, for a pair that began with one: it has no surface to keep to
LADDER = 0.5 ** np.arange(24)  # parts of a step, over each of which the cubic is bounded by a parabola


def margin(position: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """A body's part of the gap within which two touch."""
    return TOUCH * reach + ROUNDING * lengths(position)


def straying(acceleration: np.ndarray, span: float) -> np.ndarray:
    """The most that a body can be from the line along which a leapfrog step would carry it."""
    return lengths(acceleration) * (span * span * (1 / 8 + JERK / 6))


@np.errstate(all="ignore")
def clear_time(
    offset: np.ndarray,
    velocity: np.ndarray,
    pull: np.ndarray,
    reach: np.ndarray,
    is_touching: np.ndarray,
    span: float,
) -> np.ndarray:
    """For how much of the `span` each pair keeps outside its `reach`.

    One that is touching, and does not approach, keeps outside its present distance instead. If it rests, it
    would rebound without end, so it may always take the time in which it would fall by `SINK`.
    """
    distance, speed, force = map(lengths, (offset, velocity, pull))
    jerk = JERK * force * np.fmax(1 / span, speed / distance)
    cubic = (speed + force * span) * force + (distance + speed * span) * jerk / 3
    gap = np.where(is_touching, 0, (distance - reach) * (distance + reach))
    slope, bend = 2 * dot(offset, velocity), speed * speed + dot(offset, pull)
    depth = np.maximum(SINK * reach, DEEPER * (reach - distance))
    falling = _first_root(2 * depth * distance, 0 * slope, bend, cubic, span)
    return np.maximum(_first_root(gap, slope, bend, cubic, span), np.where(is_touching, falling, 0))


def _first_root(
    gap: np.ndarray, slope: np.ndarray, bend: np.ndarray, cubic: np.ndarray, span: float
) -> np.ndarray:
    """No later than that of gap + slope t + bend t² − cubic t³, since t³ ≤ T t² up to any time T."""
    limits = span * LADDER[:, None]
    bend = bend - cubic * limits
    root = np.sqrt(slope * slope - 4 * bend * gap)  # NaN if the parabola stays above 0
    rising = np.where(bend < 0, (slope + root) / (-2 * bend), np.inf)
    return np.fmin(np.where(slope < 0, 2 * gap / (root - slope), rising), limits).max(axis=0)
