"""The top of the tree, which all ranks build together, and who owns what below it.

Boxes and counts are exact under any order of reduction, so every rank gets the same top cells, cut by the
same rule as the cells below. The top ends in branches; a rank's domain is a run of them in depth-first order.
"""

from dataclasses import dataclass

import numpy as np

from pnbody.kernels import threaded
from pnbody.kernels.moments import MEASURED
from pnbody.kernels.tree import CELL
from pnbody.parallel.world import World

# One branch is how finely the work can be balanced, but every rank holds and finishes the whole top. So each
# gets at least 64 branches while that keeps the top small, and no fewer than 8.
BRANCHES, FEWEST_PER_RANK, MOST_PER_RANK = 8192, 8, 64
LEAST_COST = 0.5  # of the mean, for any body, which caps a domain at about twice its even share


@dataclass(frozen=True)
class Top:
    cells: np.ndarray  # `first` and `held` describe this rank's bodies before they move
    boxes: np.ndarray
    start: np.ndarray  # each cell's first body, counted over all ranks in depth-first order
    branches: np.ndarray  # in depth-first order


def split_top(
    world: World, bodies: np.ndarray, sources: int, stretch2: float, theta: float | None = None
) -> Top:
    """Build the top, a level at a time, sorting this rank's bodies by branch. Collective."""
    first, held = np.array([0, sources]), np.array([sources, len(bodies) - sources])
    levels: list[tuple[np.ndarray, ...]] = []
    branch_count = np.clip(BRANCHES, FEWEST_PER_RANK * world.size, MOST_PER_RANK * world.size)
    made, own_boxes = 0, threaded.bound(bodies, first, held)
    while len(first):
        count, boxes = world.sum_and_maximum(held, own_boxes)
        if not levels:
            largest = max(count.sum() // branch_count, MEASURED)
            start = np.zeros(1, np.int64)
        start = np.column_stack([start, start + count[::2]]).ravel()
        cut = (count > largest) & (boxes[:, :4] + boxes[:, 4:] > 0).any(axis=1)
        made += len(first)
        levels.append((first, held, count, np.where(cut, made + 2 * (np.cumsum(cut) - 1), 0), boxes, start))
        first, held, start = first[cut], held[cut], start[cut]
        lower, own_boxes = threaded.halve(bodies, first, held, boxes[cut], stretch2, theta)
        first = np.column_stack([first, first + lower]).ravel()
        held = np.column_stack([lower, held - lower]).ravel()
    cells = np.zeros(made, CELL)
    columns = map(np.concatenate, zip(*levels, strict=True))
    cells["first"], cells["held"], cells["count"], cells["child"], boxes, start = columns
    branches = np.flatnonzero((cells["child"] == 0) & (cells["count"] > 0))
    return Top(cells, boxes, start, branches[np.argsort(start[branches])])


def choose_owners(world: World, top: Top, cost: np.ndarray) -> np.ndarray:
    """Each branch's rank, so that all get about the same work. `cost` is by sorted body. Collective."""
    branches = top.cells[top.branches]
    running = np.zeros(len(cost) + 1)
    np.cumsum(cost, dtype=np.float64, out=running[1:])
    here = running[branches["first"] + branches["held"]] - running[branches["first"]]
    work = world.sum(here.astype(np.int64)) + branches["count"]
    work = np.maximum(work, LEAST_COST * work.sum() * branches["count"] / branches["count"].sum())
    return ((np.cumsum(work) - work / 2) / work.sum() * world.size).astype(np.int64)
