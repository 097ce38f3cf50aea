"""The softened law of one pair, for numpy."""

from typing import Any

import numpy as np

from pnbody.kernels import spline


def pair_field(kernel: str, mass: Any, distance2: Any, softening: Any) -> tuple[Any, Any]:
    """The depth of a mass's potential, and its pull / distance. Neither is finite on a point mass."""
    softening2 = np.square(softening, dtype=float)
    with np.errstate(all="ignore"):
        if kernel == "spline":
            depth, tide = spline.pair(distance2, spline.sharpness(softening2))
            return mass * depth, mass * tide
        depth = mass / np.sqrt(distance2 + softening2)
        return depth, depth / (distance2 + softening2)
