"""Sums with no rounding, which therefore come out the same in any order.

A sum is a long fixed-point integer that spans the whole range of float64 (Kulisch's accumulator), kept as
limbs of 32 bits with room for carries. Integer limbs add exactly across ranks.
"""

import math

import numpy as np

from pnbody.backends.compiling import inlined, kernel

LIMBS = 67  # 2,098 bits of range, then a count of terms that were not finite
CONSERVED = 10
_SMALLEST = 1075  # limb 0 counts in units of 2^-1075
_LOW = (1 << 32) - 1


@inlined
def deposit(limbs: np.ndarray, term: float) -> None:
    bits = np.float64(term).view(np.int64)
    exponent, sign = (bits >> 52) & 2047, bits >> 63
    digits = (bits & ((1 << 52) - 1)) | (np.int64(exponent > 0) << 52)
    digits = (digits ^ sign) - sign
    place = exponent + (exponent == 0)
    limb, shift = place >> 5, place & 31
    upper = digits >> (32 - shift)
    limbs[limb] += (digits << shift) & _LOW
    limbs[limb + 1] += upper & _LOW
    limbs[limb + 2] += upper >> 32
    if exponent == 2047:
        limbs[LIMBS - 1] += 1


def rounded(limbs: np.ndarray) -> float:
    """The float64 nearest to a sum."""
    whole = sum(limb << 32 * k for k, limb in enumerate(limbs[:-1].tolist()) if limb)
    if limbs[-1] or abs(whole).bit_length() >= 1024 + _SMALLEST:
        return math.nan
    return whole / (1 << _SMALLEST)


@kernel
def add_columns(table: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            deposit(sums[column], table[row, column])


@kernel
def add_conserved(
    mass: np.ndarray, position: np.ndarray, velocity: np.ndarray, potential: np.ndarray, sums: np.ndarray
) -> None:
    """`CONSERVED` sums: mass, kinetic and potential energy, m |v|, momentum and angular momentum."""
    for i in range(len(mass)):
        m, r, v = mass[i], position[i], velocity[i]
        speed2 = v[0] * v[0] + v[1] * v[1] + v[2] * v[2]
        px, py, pz = m * v[0], m * v[1], m * v[2]
        lx, ly, lz = r[1] * pz - r[2] * py, r[2] * px - r[0] * pz, r[0] * py - r[1] * px
        terms = m, 0.5 * m * speed2, 0.5 * m * potential[i], m * math.sqrt(speed2), px, py, pz, lx, ly, lz
        for k in range(CONSERVED):
            deposit(sums[k], terms[k])
