"""Every pair, in float64, one source per lane."""

from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.lanes import WIDTH, larger, largest, load, splat, sqrt, total
from pnbody.kernels.spline import Spline, as_flag
from pnbody.kernels.unrolling import sharpness, spline_pair


class Sources(NamedTuple):
    """Columns padded to whole vectors with massless, infinitely soft bodies."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    softening2: np.ndarray
    mass: np.ndarray
    spline: Spline


def as_sources(position: np.ndarray, softening: np.ndarray, mass: np.ndarray, kernel: str) -> Sources:
    count = len(mass)
    table = np.zeros_like(mass, shape=(5, (count // WIDTH + 1) * WIDTH))
    table[:3, :count], table[3, :count], table[4, :count] = position.T, softening * softening, mass
    table[3, count:] = np.inf
    return Sources._make([*table, as_flag(kernel)])


@kernel
def sum_pairs(
    position: np.ndarray,
    softening: np.ndarray,
    own: np.ndarray,
    sources: Sources,
    acceleration: np.ndarray,
    potential: np.ndarray,
    tides: np.ndarray,
) -> float:
    """Set the field and the largest mass / distance³ at each sink, and return the largest of all.

    `own` is each sink's place among the sources, or -1. That source is made infinitely soft for the while.
    """
    hardest, steepest = np.inf, 0.0
    for softening2 in sources.softening2:
        hardest = min(softening2, hardest)
    for i in range(len(position)):
        kept, sources.softening2[own[i]] = sources.softening2[own[i]], np.inf
        softening2 = softening[i] * softening[i]
        if softening2 > hardest:
            psi, ax, ay, az, tide = _sum_sources(position[i], softening2, sources)
        else:  # the usual case, and an instruction shorter
            psi, ax, ay, az, tide = _sum_sources(position[i], None, sources)
        sources.softening2[own[i]] = kept
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az
        potential[i], tides[i], steepest = -psi, tide, larger(tide, steepest)
    return steepest


@inlined
def _sum_sources(position: np.ndarray, softening2: float | None, sources: Sources) -> tuple[float, ...]:
    """Without `softening2`, each pair uses its source's."""
    px, py, pz = splat(position[0]), splat(position[1]), splat(position[2])
    psi = ax = ay = az = steepest = splat(0.0)
    for s in range(0, len(sources.mass), WIDTH):
        dx, dy, dz = load(sources.x, s) - px, load(sources.y, s) - py, load(sources.z, s) - pz
        soft = load(sources.softening2, s)
        if softening2 is not None:
            soft = larger(soft, splat(softening2))
        term, tide = _pair_field(sources.spline, load(sources.mass, s), soft, dx, dy, dz)
        psi += term
        ax += tide * dx
        ay += tide * dy
        az += tide * dz
        steepest = larger(tide, steepest)
    return total(psi), total(ax), total(ay), total(az), largest(steepest)


@inlined
def _pair_field(spline: Spline, mass: Any, softening2: Any, dx: Any, dy: Any, dz: Any) -> tuple:
    if spline is not None:
        depth, tide = spline_pair(dx * dx + dy * dy + dz * dz, sharpness(softening2))
        return mass * depth, mass * tide
    closeness2 = splat(1.0) / (softening2 + dx * dx + dy * dy + dz * dz)
    depth = mass * sqrt(closeness2)
    return depth, depth * closeness2
