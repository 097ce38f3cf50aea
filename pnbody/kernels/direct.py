"""Every pair, in float64, one source per lane."""

from typing import NamedTuple

import numpy as np

from pnbody.kernels.compiling import kernel
from pnbody.kernels.lanes import WIDTH, larger, largest, load, splat, sqrt, total


class Sources(NamedTuple):
    """Columns padded to whole vectors with massless, infinitely soft bodies."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    softening2: np.ndarray
    mass: np.ndarray


def as_sources(position: np.ndarray, softening: np.ndarray, mass: np.ndarray) -> Sources:
    count = len(mass)
    table = np.zeros_like(mass, shape=(5, (count // WIDTH + 1) * WIDTH))
    table[:3, :count], table[3, :count], table[4, :count] = position.T, softening * softening, mass
    table[3, count:] = np.inf
    return Sources(*table)


@kernel
def sum_pairs(
    position: np.ndarray,
    softening: np.ndarray,
    own: np.ndarray,
    sources: Sources,
    acceleration: np.ndarray,
    potential: np.ndarray,
) -> float:
    """Set the field at each sink, and return the largest mass / distance³.

    `own` is each sink's place among the sources, or -1. That source is made infinitely soft for the while.
    """
    one, steepest = splat(1.0), splat(0.0)
    for i in range(len(position)):
        px, py, pz = splat(position[i, 0]), splat(position[i, 1]), splat(position[i, 2])
        softening2 = splat(softening[i] * softening[i])
        kept, sources.softening2[own[i]] = sources.softening2[own[i]], np.inf
        psi = ax = ay = az = splat(0.0)
        for s in range(0, len(sources.mass), WIDTH):
            dx, dy, dz = load(sources.x, s) - px, load(sources.y, s) - py, load(sources.z, s) - pz
            closeness2 = one / (larger(load(sources.softening2, s), softening2) + dx * dx + dy * dy + dz * dz)
            term = load(sources.mass, s) * sqrt(closeness2)
            tide = term * closeness2
            psi += term
            ax += tide * dx
            ay += tide * dy
            az += tide * dz
            steepest = larger(tide, steepest)
        sources.softening2[own[i]] = kept
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = total(ax), total(ay), total(az)
        potential[i] = -total(psi)
    return largest(steepest)
