"""What each body's force error is measured against: its acceleration, or a floor where its pulls cancel.

The floor comes from the body's own leaf, so no other part of the system can raise it.
"""

import math

import numpy as np

from pnbody.backends.compiling import kernel
from pnbody.backends.simd import larger, smaller
from pnbody.tree.layout import Tree

FLOOR = 0.01  # of a leaf's scale of acceleration: it lifts little but the very centre of a lattice


@kernel
def raise_to_floor(tree: Tree, cells: int, old_acceleration: np.ndarray) -> None:
    """For the tree's own bodies, whose leaves are among its first `cells`.

    A leaf's scale is the lesser of two, since each is too large somewhere: its largest acceleration beside a
    hard binary, and its own pull at its edge on an evenly spaced line.
    """
    for index in range(cells):
        leaf = tree.cells[index]
        if leaf.child or not leaf.held or not leaf.radius:
            continue
        largest, edge2 = 0.0, leaf.radius * leaf.radius + leaf.softening2
        for i in range(leaf.first, leaf.first + leaf.held):
            largest = larger(old_acceleration[i], largest)
        floor = FLOOR * smaller(largest, leaf.mass / edge2 * (leaf.radius / math.sqrt(edge2)))
        for i in range(leaf.first, leaf.first + leaf.held):
            old_acceleration[i] = larger(old_acceleration[i], floor)
