"""How a set of bodies holds itself together, and how much a softening weakens that. From a sample of them."""

from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import Bodies, lengths
from pnbody.gravity.laws import KERNELS

SAMPLE = 512  # bodies, whose pairs give a weakening of 10% to about 1%
# Of the mean distance between neighbours: a closer pair is a binary, and no measure of the smooth binding.
BINARY = 0.05
BINS = 256  # of the distances between pairs, in their logarithm


class Pairs(NamedTuple):
    one: np.ndarray
    other: np.ndarray
    distance: np.ndarray

    @classmethod
    def of(cls, sample: Bodies, count: float) -> "Pairs":
        """The sample stands for `count` bodies."""
        one, other = np.triu_indices(len(sample), 1)
        distance = lengths(sample.position[one] - sample.position[other])
        are_apart = distance > BINARY * np.median(distance) / np.cbrt(count)
        return cls(one[are_apart], other[are_apart], distance[are_apart])

    def energies(self, mass: np.ndarray) -> np.ndarray:
        """Unsoftened, in any unit."""
        weight = mass / mass.max()
        return weight[self.one] * weight[self.other] / self.distance


def is_bound(sample: Bodies, pairs: Pairs, G: float, count: float) -> bool:
    """Whether its typical body is, to the others. Medians leave out those that only pass through."""
    psi = sum(
        np.bincount(sink, sample.mass[source] / pairs.distance, len(sample))
        for sink, source in ((pairs.one, pairs.other), (pairs.other, pairs.one))
    )
    speed = np.median(lengths(sample.velocity - np.median(sample.velocity, axis=0)))
    return bool(speed * speed / 2 < G * np.median(psi) * count / len(sample))


def weakening(kernel: str, distance: np.ndarray, energy: np.ndarray, softening: np.ndarray) -> np.ndarray:
    """The share by which the binding energy falls, or the dispersion in equilibrium if that is more.

    Pairs run along the last axis. The dispersion goes as the root of the virial, Σ m r · a.
    """
    psi, f = KERNELS[kernel]().array_pair(1.0, 1.0, softening / distance)
    kept = [(energy * share).sum(axis=-1) / energy.sum() for share in (psi, f)]
    return 1 - np.minimum(kept[0], np.sqrt(kept[1]))


def longest_softening(distance: np.ndarray, energy: np.ndarray, allowed: float) -> float:
    """The Plummer length whose `weakening` is `allowed`. The spline's is less."""
    binned, edges = np.histogram(np.log(distance), BINS, weights=energy)
    middles = np.exp((edges[1:] + edges[:-1]) / 2)
    trials = np.geomspace(middles[0] / 10, middles[-1], BINS)
    return float(np.interp(allowed, weakening("plummer", middles, binned, trials[:, None]), trials))
