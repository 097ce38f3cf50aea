"""GADGET's softening: a cubic spline's density (Springel, Yoshida & White 2001, New Astron. 6, 79).

With h = 2.8 eps and u = r / h, a unit mass has psi = w(u) / h. That is 1 / eps at r = 0, as Plummer's is, and
1 / r from h on. Forces and expansions all follow from the three pieces of w.

As in `multipoles`, these are plain formulas. numpy runs them as they stand, and `unrolling` compiles them.
"""

from functools import singledispatch
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from pnbody.kernels import multipoles

REACH = 2.8  # h / eps

Piece = dict[int, float]  # the coefficient of each power of u
INNER: Piece = {0: 14 / 5, 2: -16 / 3, 4: 48 / 5, 5: -32 / 5}  # up to u = 1/2
OUTER: Piece = {-1: -1 / 15, 0: 16 / 5, 2: -32 / 3, 3: 16, 4: -48 / 5, 5: 32 / 15}  # up to 1
NEWTON: Piece = {-1: 1}

Spline = bool | None  # None is a type, so Plummer's kernels are compiled without the spline's branches


def as_flag(kernel: str) -> Spline:
    return {"plummer": None, "spline": True}[kernel]


@singledispatch
def where_below(x: Any, limit: float, below: Any, otherwise: Any) -> Any:
    return np.where(x < limit, below, otherwise)


def sharpness(softening2: Any) -> Any:
    """1 / h."""
    return (1 / REACH) / np.sqrt(softening2)


def pair(distance2: Any, per_h: Any) -> tuple[Any, Any]:
    """A unit mass's psi, and its pull / distance."""
    r = np.sqrt(distance2)
    u, closeness = r * per_h, 1 / r

    def derivative(m: int, per_h_power: Any, newton: Any) -> Any:
        inner = _polynomial(_derived(INNER, m), u, 0) * per_h_power
        outer = _polynomial(_derived(OUTER, m), u, 1) * per_h_power + OUTER[-1] * newton
        return where_below(u, 0.5, inner, where_below(u, 1, outer, newton))

    minus_cubed = per_h * per_h * (-1 * per_h)
    return derivative(0, per_h, closeness), derivative(1, minus_cubed, closeness * closeness * closeness)


def m2l(order: int, *arguments: Any) -> None:
    """`multipoles.m2l` with d = max(r, h), and two more arguments: u = r / d, and 1 / u.

    The sixth derivative has no bound near u = 0, so the caller must cap 1 / u.
    """
    *common, u, per_u = arguments
    poles = multipoles.powers(per_u, 2 * order + 2, 1)

    def value(piece: Piece, about: int) -> Any:
        return _polynomial(piece, u, about) + sum(c * poles[-k] for k, c in piece.items() if k < 0)

    radial = []
    for m in range(order + 1):
        beyond_half = where_below(u, 1, value(_derived(OUTER, m), 1), sum(_derived(NEWTON, m).values()))
        radial.append(where_below(u, 0.5, value(_derived(INNER, m), 0), beyond_half))
    multipoles.m2l(order, *common, radial=radial)  # type: ignore[misc]


def _derived(piece: Piece, times: int) -> Piece:
    """After (1 / u) d / du, this many times."""
    for _ in range(times):
        piece = {k - 2: k * c for k, c in piece.items() if k}
    return piece


def _polynomial(piece: Piece, u: Any, about: int) -> Any:
    """The terms with no negative power. In powers of u - 1, the outer piece's do not cancel in float32."""
    shifted = Polynomial([piece.get(k, 0) for k in range(6)])(Polynomial([about, 1]))
    x, total = u + -about, 0
    for c in shifted.coef[::-1].tolist():
        total = x * total + c
    return total
