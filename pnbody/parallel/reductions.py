"""Sums and quantiles over all ranks' rows, with the same bits however the rows are shared out."""

import math
from typing import Any

import numpy as np

from pnbody.backends import exact_sums
from pnbody.parallel.world import World

_DROPPED_BITS = 48  # of a float64, leaving 16 bins to the octave


def exact_sum(world: World, values: np.ndarray) -> Any:
    """The correctly rounded sum along the first axis; NaN if a term is not finite. Collective."""
    return finish_sums(world, unrounded(values)).reshape(values.shape[1:])[()]


def unrounded(values: np.ndarray) -> np.ndarray:
    """This rank's sum along the first axis, as integers that can be added to others."""
    table = np.ascontiguousarray(values, np.float64).reshape(len(values), math.prod(values.shape[1:]))
    limbs = np.zeros((table.shape[1], exact_sums.LIMBS), np.int64)
    exact_sums.add_columns(table, limbs)
    return limbs


def finish_sums(world: World, limbs: np.ndarray) -> np.ndarray:
    """Add every rank's unrounded sums, and round them. Collective."""
    return np.array([exact_sums.rounded(row) for row in world.sum(limbs)])


def quantile(world: World, values: np.ndarray, share: float) -> float:
    """What `share` of the non-negative values lie under, rounded down by up to 6%; 0 if none. Collective."""
    bins = np.abs(values).view(np.int64) >> _DROPPED_BITS
    ends = (-int(bins.min()), int(bins.max())) if len(bins) else (-(1 << 15), -1)
    count, (lowest, highest) = world.sum_and_maximum(np.array([len(bins)]), np.array(ends))
    if not count[0]:
        return 0.0
    bins += int(lowest)
    counts = np.bincount(bins, minlength=highest + lowest + 1)
    under = np.searchsorted(np.cumsum(world.sum(counts)), max(share * count[0], 1))
    return float(np.int64((under - lowest) << _DROPPED_BITS).view(np.float64))
