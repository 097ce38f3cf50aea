"""Plummer softening: psi = 1 / sqrt(r² + ε²).

Each use has the order of operations that is fastest for it. They round differently, and a run's bits follow.
"""

import math

import numpy as np

from pnbody.backends.simd import Numbers, splat, sqrt
from pnbody.gravity.laws.law import ForceLaw, PairField
from pnbody.gravity.multipoles import newton

UNSEEN_TRACE = 0.02  # of the error allowed. It is small because these errors all have one sign.


class Plummer(ForceLaw):
    def pair(self, mass: float, distance2: float, softening2: float) -> PairField:
        per_d = 1 / math.sqrt(distance2 + softening2)
        return mass * per_d, mass * per_d * per_d * per_d

    def mutual_pair(self, distance2: float, softening2: float) -> PairField:
        d2 = distance2 + softening2
        return math.sqrt(1 / d2), 1 / (d2 * math.sqrt(d2))

    def near_pair(self, mass: Numbers, x: Numbers, y: Numbers, z: Numbers, softness: Numbers) -> PairField:
        d2 = softness + x * x + y * y + z * z
        f = mass / (d2 * sqrt(d2))
        return f * d2, f

    def direct_pair(
        self, mass: Numbers, x: Numbers, y: Numbers, z: Numbers, softening2: Numbers
    ) -> PairField:
        per_d2 = splat(1.0) / (softening2 + x * x + y * y + z * z)
        psi = mass * sqrt(per_d2)
        return psi, psi * per_d2

    @np.errstate(all="ignore")
    def array_pair(self, mass: Numbers, distance2: Numbers, softening: Numbers) -> PairField:
        d2 = distance2 + np.square(softening, dtype=float)
        psi = mass / np.sqrt(d2)
        return psi, psi / d2

    def felt_mass(self, mass: Numbers, radius: np.ndarray, softening: float) -> np.ndarray:
        return mass * (radius / np.hypot(radius, softening)) ** 3

    def expansion_units(
        self, distance2: float, softening2: float, radii: float
    ) -> tuple[float, float, float]:
        return 1 / math.sqrt(distance2 + softening2), 1.0, 1.0

    def is_harmonic(self, distance2: float, softening2: float, radii: float, mass: float) -> bool:
        """The Laplacian is −3 ε² / d⁵."""
        return softening2 * (mass + distance2) < UNSEEN_TRACE * distance2 * distance2

    def radial(self, order: int, u: Numbers, per_u: Numbers) -> list:
        return newton(order)

    def shell_excess(self, distance: np.ndarray, softening: float) -> tuple[np.ndarray, np.ndarray]:
        integral = np.hypot(distance, softening)
        excess = softening * softening / (integral + distance)
        return excess, -excess / integral


class Newton(Plummer):
    """For pairs beyond a compact kernel. It ignores their softening."""

    def near_pair(self, mass: Numbers, x: Numbers, y: Numbers, z: Numbers, softness: Numbers) -> PairField:
        d2 = x * x + y * y + z * z
        f = mass / (d2 * sqrt(d2))
        return f * d2, f
