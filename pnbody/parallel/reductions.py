"""Sums and quantiles over all ranks' rows, with the same bits however the rows are shared out."""

import math
from typing import Any

import numpy as np

from pnbody.backends import exact_sums
from pnbody.parallel.world import World

BINS_PER_OCTAVE, _DROPPED_BITS = 16, 48  # the bits of a float64 that leave so many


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
    edges, under = cumulative_counts(world, values)
    return float(edges[np.searchsorted(under[1:], max(share * under[-1], 1))])


def cumulative_counts(world: World, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges of bins that span the non-negative values, and how many lie under each edge. Collective."""
    bins = np.abs(values).view(np.int64) >> _DROPPED_BITS
    ends = (-int(bins.min()), int(bins.max())) if len(bins) else (-(1 << 15), -1)
    count, (lowest, highest) = world.sum_and_maximum(np.array([len(bins)]), np.array(ends))
    if not count[0]:
        return np.zeros(1), np.zeros(1, np.int64)
    bins += int(lowest)
    counts = np.bincount(bins, minlength=highest + lowest + 1)
    edges = np.arange(-lowest, highest + 2, dtype=np.int64) << _DROPPED_BITS
    return edges.view(np.float64), np.append(0, np.cumsum(world.sum(counts)))
