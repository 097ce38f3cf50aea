"""The bounding box of some bodies, in position and in softening².

It is a row with the largest of each coordinate, then the largest of its negative, so one maximum joins boxes.
"""

import numpy as np

from pnbody.backends.compiling import inlined

AXES, SOFTENING2 = 4, 3  # the first three are x, y and z
BOX = 2 * AXES  # numbers in its row


@inlined
def high(box: np.ndarray, axis: int) -> float:
    return box[axis]


@inlined
def low(box: np.ndarray, axis: int) -> float:
    return -box[AXES + axis]


@inlined
def side(box: np.ndarray, axis: int) -> float:
    return high(box, axis) - low(box, axis)


@inlined
def middle(box: np.ndarray, axis: int) -> float:
    return 0.5 * (high(box, axis) + low(box, axis))


def are_points(boxes: np.ndarray) -> np.ndarray:
    return np.logical_not((boxes[:, :AXES] > -boxes[:, AXES:]).any(axis=1))
