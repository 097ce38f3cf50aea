"""The time step that a pair of bodies needs, and the search for the pair that needs the shortest.

A pair's need follows from its two bodies alone, and is the same for both. It is held as a rate, 1 / step².
One formula gives the rate of two bodies and a bound on that of two cells. It is monotonic in every argument,
also when rounded, so pruning by it changes no bit.
"""

import math
from typing import NamedTuple

import numpy as np

from pnbody.kernels.box_tree import CHILD, FIRST, STOP, BoxTree
from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.lanes import larger, smaller

# The places in a body's row: 3 of position, 3 of velocity, G m, ε², 1 / |a|, and the most rate that it heeds.
POSITION, VELOCITY, MU, SOFTENING2, PER_PULL, CEILING, COLUMNS = 0, 3, 6, 7, 8, 9, 10
CORE_FRACTION = 0.1  # of √(ε³ / G m): within a softening length a pair's pull is smooth, and needs no less
FLYBY_FRACTION = 0.1  # of the time to reach a neighbour: too long for a lone bound pair to feel
LEAST_PULL = 1e-300  # stands for an acceleration of 0


class PairRule(NamedTuple):
    """The fractions are of √(r³ / G m), where m is the heavier mass and r is softened."""

    hard: float  # for an unsoftened pair
    soft: float  # for a softened one; no less than `hard`
    soft_flybys: bool  # whether a softened pair's flyby is resolved too


@kernel
def describe(
    position: np.ndarray,
    velocity: np.ndarray,
    acceleration: np.ndarray,
    mu: np.ndarray,
    softening: np.ndarray,
    ceiling: np.ndarray,
    rows: np.ndarray,
) -> None:
    for i in range(len(mu)):
        pull2 = 0.0
        for axis in range(3):
            rows[i, POSITION + axis], rows[i, VELOCITY + axis] = position[i, axis], velocity[i, axis]
            pull2 += acceleration[i, axis] * acceleration[i, axis]
        rows[i, MU], rows[i, SOFTENING2] = mu[i], softening[i] * softening[i]
        rows[i, PER_PULL], rows[i, CEILING] = 1 / larger(math.sqrt(pull2), LEAST_PULL), ceiling[i]


@inlined
def rate_between(
    rule: PairRule, low: np.ndarray, high: np.ndarray, i: int, lows: np.ndarray, highs: np.ndarray, j: int
) -> float:
    """The most that a body in box i, from `low` to `high`, needs for one in box j.

    Unbound bodies meet sooner than their pull can tell, so a flyby has a limit of its own. That counts by
    the pair's share in either body's acceleration: the passing of two specks does not set the step.
    """
    a, b = np.uint64(i), np.uint64(j)
    mu = larger(high[a, MU], highs[b, MU])
    if mu == 0:
        return 0.0
    distance2 = speed2 = 0.0
    for x in range(POSITION, POSITION + 3):
        gap = larger(larger(low[a, x] - highs[b, x], lows[b, x] - high[a, x]), 0.0)
        distance2 += gap * gap
    softening2 = larger(low[a, SOFTENING2], lows[b, SOFTENING2])
    closeness2 = 1 / (distance2 + softening2)
    fraction = rule.soft if softening2 > 0 else rule.hard
    rate = mu * closeness2 * math.sqrt(closeness2) * (1 / (fraction * fraction))
    if closeness2 < np.inf and (rule.soft_flybys or softening2 == 0):
        for v in range(VELOCITY, VELOCITY + 3):
            span = larger(high[a, v] - lows[b, v], highs[b, v] - low[a, v])
            speed2 += span * span
        reach2 = larger(highs[b, MU] * high[a, PER_PULL], high[a, MU] * highs[b, PER_PULL])
        share = smaller(reach2 * closeness2, 1.0)
        rate = larger(speed2 * closeness2 * (share * share) * (1 / FLYBY_FRACTION**2), rate)
    core = mu / (softening2 * math.sqrt(softening2)) * (1 / CORE_FRACTION**2)
    return smaller(smaller(rate, core), high[a, CEILING])


@inlined
def fastest_of_few(rule: PairRule, rows: np.ndarray, fastest: float) -> float:
    """The largest rate among all these bodies, if over `fastest`. It needs no tree."""
    for i in range(len(rows)):
        for j in range(len(rows) if rows[i, CEILING] > fastest else 0):
            if j > i or rows[j, CEILING] < rows[i, CEILING]:  # else the pair has had its turn
                fastest = larger(rate_between(rule, rows, rows, i, rows, rows, j), fastest)
    return fastest


@kernel
def search(
    rule: PairRule,
    seekers: BoxTree,
    leaves: np.ndarray,
    others: BoxTree,
    are_same: bool,
    is_shared: bool,
    rates: np.ndarray,
    waiting: np.ndarray,
    bounds: np.ndarray,
    found: np.ndarray,
) -> int:
    """Raise the rate of each seeker in these leaves to that of its fastest pair with one of the `others`.

    If `is_shared`, only the largest of the rates will be right. If `found` has rows, change no rate, but list
    there the seekers and the others that could raise them, as far as they fit, and return their count.
    """
    count, fastest = 0, 0.0
    for leaf in leaves:
        items = seekers.order[seekers.cells[leaf, FIRST] : seekers.cells[leaf, STOP]]
        waiting[0], bounds[0], depth, known = 0, np.inf, 1, larger(_least(rates, items), fastest)
        while depth:
            depth -= 1
            cell = waiting[depth]
            if bounds[depth] > known and others.cells[cell, CHILD]:
                _open(rule, seekers, leaf, others, cell, waiting[depth:], bounds[depth:])
                depth += 2
            elif bounds[depth] > known:
                for i in items:
                    rate = larger(rates[i], fastest)
                    rate, count = _meet(rule, seekers.low, i, rate, others, cell, are_same, found, count)
                    rates[i], fastest = rate, rate if is_shared else 0.0
                known = larger(_least(rates, items), fastest)
    return count


@inlined
def _open(
    rule: PairRule,
    seekers: BoxTree,
    leaf: int,
    others: BoxTree,
    cell: int,
    waiting: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """List a cell's children. The likelier comes last, and so is searched first."""
    low, high, child = seekers.cell_low, seekers.cell_high, others.cells[cell, CHILD]
    one = rate_between(rule, low, high, leaf, others.cell_low, others.cell_high, child)
    two = rate_between(rule, low, high, leaf, others.cell_low, others.cell_high, child + 1)
    is_own = seekers.cells[leaf, FIRST] < others.cells[child, STOP]  # if the two trees are one
    place = int(one > two or (one == two and is_own))
    waiting[place], bounds[place], waiting[1 - place], bounds[1 - place] = child, one, child + 1, two


@inlined
def _meet(
    rule: PairRule,
    rows: np.ndarray,
    i: int,
    rate: float,
    others: BoxTree,
    leaf: int,
    are_same: bool,
    found: np.ndarray,
    count: int,
) -> tuple[float, int]:
    """One seeker and a leaf of the others. Return the new `rate` and `count`."""
    if rate_between(rule, rows, rows, i, others.cell_low, others.cell_high, leaf) > rate:
        for j in others.order[others.cells[leaf, FIRST] : others.cells[leaf, STOP]]:
            needed = (
                0.0 if are_same and i == j else rate_between(rule, rows, rows, i, others.low, others.high, j)
            )
            if not len(found):
                rate = larger(needed, rate)
            elif needed > rate:
                at = min(count, len(found) - 1)
                found[at, 0], found[at, 1], count = i, j, count + 1
    return rate, count


@inlined
def _least(rates: np.ndarray, items: np.ndarray) -> float:
    least = np.inf
    for i in items:
        least = smaller(rates[i], least)
    return least
