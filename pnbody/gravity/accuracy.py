"""What a tolerance asks of the tree.

The tolerance bounds a body's whole error, and the opening rule bounds one interaction's. The table between
the two is calibrated on the systems in `tools/benchmarks/accuracy.py`.
"""

from dataclasses import dataclass
from typing import Self

# The tightest tolerance for which each order is the fastest, and its threshold in units of the tolerance.
ORDERS = ((6e-3, 4, 0.08), (7e-4, 5, 0.05), (7e-5, 6, 0.035), (0, 8, 0.02))


@dataclass(frozen=True)
class Accuracy:
    order: int
    threshold: float  # the error that one interaction may make, relative to the acceleration
    stretch2: float  # see `Tree`; a cell's mean softening then errs by under a fifth of the tolerance
    theta: float | None = None  # asks for the textbook's tree, where the threshold plays no part

    @classmethod
    def textbook(cls, theta: float) -> Self:
        return cls(1, 1.0, 1.0, theta)

    @classmethod
    def of(cls, tolerance: float) -> Self:
        order, share = next((order, share) for tightest, order, share in ORDERS if tolerance >= tightest)
        return cls(order, share * tolerance, 4 / tolerance)
