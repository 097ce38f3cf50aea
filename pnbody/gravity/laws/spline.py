"""GADGET's softening kernel: a cubic spline's density (Springel, Yoshida & White 2001, New Astron. 6, 79)."""

from pnbody.gravity.laws.compact import CompactKernel


class CubicSpline(CompactKernel):
    """Its radius is h = 2.8 ε."""

    pieces = (
        (0.5, {0: 14 / 5, 2: -16 / 3, 4: 48 / 5, 5: -32 / 5}),
        (1, {-1: -1 / 15, 0: 16 / 5, 2: -32 / 3, 3: 16, 4: -48 / 5, 5: 32 / 15}),
    )
    kink = 30.0  # it suits an even spread of bodies, whose errors line up
