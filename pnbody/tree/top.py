"""The top of the tree, which all ranks build together. It ends in branches.

Boxes and counts are exact under any order of reduction, so every rank gets the same top cells, cut by the
same rule as the cells below.
"""

from dataclasses import dataclass

import numpy as np

from pnbody.parallel.world import World
from pnbody.tree.boxes import BOX, are_points
from pnbody.tree.building import bound, halve
from pnbody.tree.layout import CELL, as_numbers
from pnbody.tree.method import TreeMethod
from pnbody.tree.upward import MEASURED

# One branch is how finely the work can be balanced, but every rank holds and finishes the whole top. So each
# gets at least 64 branches while that keeps the top small, and no fewer than 8.
BRANCHES, FEWEST_PER_RANK, MOST_PER_RANK = 8192, 8, 64


@dataclass(frozen=True)
class TopTree:
    cells: np.ndarray  # `first` and `held` describe this rank's bodies before they move
    boxes: np.ndarray
    start: np.ndarray  # each cell's first body, counted over all ranks in depth-first order
    branches: np.ndarray  # in depth-first order


def build_top(world: World, method: TreeMethod, bodies: np.ndarray, sources: int) -> TopTree:
    """Build the top, a level at a time, sorting this rank's bodies by branch. Collective."""
    first, held = np.array([0, sources]), np.array([sources, len(bodies) - sources])
    levels: list[tuple[np.ndarray, ...]] = []
    branch_count = np.clip(BRANCHES, FEWEST_PER_RANK * world.size, MOST_PER_RANK * world.size)
    made, own_boxes = 0, np.empty((2, BOX))
    bound(as_numbers(bodies), first, held, own_boxes)
    while len(first):
        count, boxes = world.sum_and_maximum(held, own_boxes)
        if not levels:
            largest = max(count.sum() // branch_count, MEASURED)
            start = np.zeros(1, np.int64)
        start = np.column_stack([start, start + count[::2]]).ravel()
        cut = (count > largest) & ~are_points(boxes)
        made += len(first)
        levels.append((first, held, count, np.where(cut, made + 2 * (np.cumsum(cut) - 1), 0), boxes, start))
        first, held, start = first[cut], held[cut], start[cut]
        lower, own_boxes = halve(method, bodies, first, held, boxes[cut])
        first = np.column_stack([first, first + lower]).ravel()
        held = np.column_stack([lower, held - lower]).ravel()
    cells = np.zeros(made, CELL)
    columns = map(np.concatenate, zip(*levels, strict=True))
    cells["first"], cells["held"], cells["count"], cells["child"], boxes, start = columns
    branches = np.flatnonzero((cells["child"] == 0) & (cells["count"] > 0))
    return TopTree(cells, boxes, start, branches[np.argsort(start[branches])])
