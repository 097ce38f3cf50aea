"""How hard a sphere of softened bodies pulls. A cusp that was drawn for Newton's pull would swell.

A shell of radius s has the depth [I(r + s) − I(|r − s|)] / (2 r s) at r, where I(d) = ∫ ψ(d) d dd and ψ is
a pair's depth. For Newton I = d. Only the excess over that is summed, so far shells add no rounding.
"""

import numpy as np

from pnbody.gravity.laws import KERNELS

HARMONIC = 0.01  # in softenings: nearer the centre the pull goes as r, and the sum would keep few digits


def softened(radius: np.ndarray, enclosed: np.ndarray, softening: float, kernel: str) -> np.ndarray:
    """The unsoftened masses that pull as hard as these `enclosed` ones. Radii are even in the logarithm."""
    if not softening:
        return enclosed
    shell, mass = radius * np.sqrt(radius[0] / radius[1]), np.diff(enclosed, prepend=0)
    probe = np.maximum(radius, HARMONIC * softening)
    r, excess = probe[:, None], KERNELS[kernel]().shell_excess
    (far, far_slope), (near, near_slope) = excess(r + shell, softening), excess(abs(r - shell), softening)
    is_inside = shell <= r
    change = (far - near - r * (far_slope - np.where(is_inside, near_slope, -near_slope))) / (2 * shell)
    return np.sum(mass * (is_inside + change), axis=1) * (radius / probe) ** 3
