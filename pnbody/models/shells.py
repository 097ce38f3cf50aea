"""How hard a sphere of softened bodies pulls. A cusp that was drawn for Newton's pull would swell.

A shell of radius s has the depth [I(r + s) − I(|r − s|)] / (2 r s) at r, where I(d) = ∫ ψ(d) d dd and ψ is
a pair's depth. For Newton I = d. Only the excess over that is summed, so far shells add no rounding.
"""

import numpy as np

from pnbody.kernels import spline

HARMONIC = 0.01  # in softenings: nearer the centre the pull goes as r, and the sum would keep few digits


def softened(radius: np.ndarray, enclosed: np.ndarray, softening: float, kernel: str) -> np.ndarray:
    """The unsoftened masses that pull as hard as these `enclosed` ones. Radii are even in the logarithm."""
    if not softening:
        return enclosed
    shell, mass = radius * np.sqrt(radius[0] / radius[1]), np.diff(enclosed, prepend=0)
    probe = np.maximum(radius, HARMONIC * softening)
    r, excess = probe[:, None], _spline if kernel == "spline" else _plummer
    (far, far_slope), (near, near_slope) = excess(r + shell, softening), excess(abs(r - shell), softening)
    is_inside = shell <= r
    change = (far - near - r * (far_slope - np.where(is_inside, near_slope, -near_slope))) / (2 * shell)
    return np.sum(mass * (is_inside + change), axis=1) * (radius / probe) ** 3


def _plummer(distance: np.ndarray, softening: float) -> tuple[np.ndarray, np.ndarray]:
    """I − d, and its derivative."""
    integral = np.hypot(distance, softening)
    excess = softening * softening / (integral + distance)
    return excess, -excess / integral


def _spline(distance: np.ndarray, softening: float) -> tuple[np.ndarray, np.ndarray]:
    reach = spline.REACH * softening
    u = np.minimum(distance / reach, 1)
    integral, slope = np.zeros_like(u), np.zeros_like(u)
    for piece, start, end in ((spline.INNER, 0, 0.5), (spline.OUTER, 0.5, 1)):
        wd = np.polynomial.Polynomial([piece.get(k, 0) for k in range(-1, 6)]) - 1
        integral += wd.integ(lbnd=end)(np.clip(u, start, end))
        slope += wd(u) * ((start <= u) & (u < end))
    return reach * integral, slope
