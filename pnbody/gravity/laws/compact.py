"""Softening kernels that are Newtonian beyond a radius h. Within, psi = w(r / h) / h, for a polynomial w."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial import Polynomial

from pnbody.backends.simd import Numbers, larger, smaller
from pnbody.backends.unrolling import where_below
from pnbody.gravity.laws.law import ForceLaw, PairField
from pnbody.gravity.multipoles import powers

Piece = dict[int, float]  # the coefficient of each power of u = r / h, from −1 up
NEWTON: Piece = {-1: 1}
LEAST_U = 0.003  # the powers of its inverse still fit float32


class CompactKernel(ForceLaw):
    is_analytic = False
    pieces: ClassVar[tuple[tuple[float, Piece], ...]]  # of w, each with the u at which it ends; the last at 1
    # Where w's fifth derivative is the first to jump, an expansion of any order errs within h by up to
    # kink (size / h)⁴ mass / h². With no such measured bound, bodies within h are summed in pairs.
    kink: ClassVar[float] = math.inf

    def __new__(cls) -> Self:
        """Its constants: h / ε = w(0); the kink; and a u well within the first piece, which is rough at 0."""
        end, first = cls.pieces[0]
        return super().__new__(cls, (float(first[0]), float(cls.kink), 0.8 * end))

    def softness(self, softening2: Numbers) -> Numbers:
        """1 / h."""
        reach, _, _ = self.constants
        return (1 / reach) / np.sqrt(softening2)

    def softer(self, one: Numbers, other: Numbers) -> Numbers:
        return smaller(one, other)

    def unit_pair(self, distance2: Numbers, softness: Numbers) -> PairField:
        r, per_h = np.sqrt(distance2), softness
        u, per_r = r * per_h, 1 / r

        def derivative(m: int, unit: Numbers, newton: Numbers) -> Numbers:
            def value(piece: Piece, about: float) -> Numbers:
                regular = _polynomial(_derived(piece, m), u, about) * unit
                return regular + piece[-1] * newton if -1 in piece else regular

            return self._by_piece(u, value, newton)

        return derivative(0, per_h, per_r), derivative(1, per_h * per_h * (-1 * per_h), per_r * per_r * per_r)

    def expansion_units(
        self, distance2: float, softening2: float, radii: float
    ) -> tuple[float, float, float]:
        """The unit is max(r, h). Then come u, and 1 / u as far as the cells' sizes resolve it."""
        reach, _, core = self.constants
        h2 = reach * reach * softening2
        if not distance2 < h2:
            return 1 / math.sqrt(distance2), 1.0, 1.0
        per_h = 1 / math.sqrt(h2)
        u = math.sqrt(distance2) * per_h
        return per_h, u, 1 / (larger(larger(u, radii * per_h), LEAST_U) if u < core else u)

    def radial(self, order: int, u: Numbers, per_u: Numbers) -> list:
        poles = powers(per_u, 2 * order + 2, 1)

        def value(m: int, piece: Piece, about: float) -> Numbers:
            piece = _derived(piece, m)
            return _polynomial(piece, u, about) + sum(c * poles[-k] for k, c in piece.items() if k < 0)

        beyond = [sum(_derived(NEWTON, m).values()) for m in range(order + 1)]
        return [self._by_piece(u, partial(value, m), beyond[m]) for m in range(order + 1)]

    def expansion_limits(
        self, distance2: float, softening2: float, radii: float, size2: float, mass: float
    ) -> tuple[float, bool]:
        reach, kink, _ = self.constants
        h = reach * math.sqrt(softening2)
        touches = distance2 < (radii + h) ** 2
        return softening2 * touches, (not touches) | (kink * mass * (size2 / (h * h)) ** 2 < h * h)

    def shell_excess(self, distance: np.ndarray, softening: float) -> tuple[np.ndarray, np.ndarray]:
        reach, _, _ = self.constants
        h, start = reach * softening, 0.0
        u = np.minimum(distance / h, 1)
        integral, slope = np.zeros_like(u), np.zeros_like(u)
        for end, piece in self.pieces:
            excess = Polynomial([piece.get(k, 0) for k in range(-1, max(piece) + 1)]) - 1
            integral += excess.integ(lbnd=end)(np.clip(u, start, end))
            slope += excess(u) * ((start <= u) & (u < end))
            start = end
        return h * integral, slope

    def _by_piece(self, u: Numbers, value: Callable[[Piece, float], Numbers], beyond: Numbers) -> Numbers:
        """Each piece but the first is in powers of u less its end, which do not cancel in float32."""
        for number, (end, piece) in reversed(list(enumerate(self.pieces))):
            beyond = where_below(u, end, value(piece, end if number else 0), beyond)
        return beyond


def _derived(piece: Piece, times: int) -> Piece:
    """After (1 / u) d / du, this many times."""
    for _ in range(times):
        piece = {k - 2: k * c for k, c in piece.items() if k}
    return piece


def _polynomial(piece: Piece, u: Numbers, about: float) -> Numbers:
    """The terms with no negative power, by Horner's rule."""
    x, total = u - about, 0
    for c in _shifted(tuple(piece.get(k, 0) for k in range(max([0, *piece]) + 1)), about):
        total = x * total + c
    return total


@cache
def _shifted(coefficients: tuple[float, ...], about: float) -> list[float]:
    """Those in powers of u − `about`, the highest first."""
    return Polynomial(coefficients)(Polynomial([about, 1])).coef[::-1].tolist()
