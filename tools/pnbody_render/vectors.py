"""Vectors as tuples, which compiled loops keep in registers."""

from math import sqrt

import numpy as np

from pnbody_render.compiling import inlined

Vector = tuple[float, float, float]


@inlined
def row_of(vectors: np.ndarray, row: int) -> Vector:
    return float(vectors[row, 0]), float(vectors[row, 1]), float(vectors[row, 2])


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def mix(a: Vector, of_a: float, b: Vector, of_b: float) -> Vector:
    return a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def norm(a: Vector) -> float:
    return sqrt(dot(a, a))
