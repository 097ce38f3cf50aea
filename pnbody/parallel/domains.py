"""The top of the tree, which all ranks build together, and who owns what below it.

Boxes and counts are exact under any order of reduction, so every rank gets the same top cells, cut by the
same rule as the cells below. The top ends in branches; a rank's domain is a run of them in depth-first order.
"""

from dataclasses import dataclass

import numpy as np

from pnbody.kernels import building
from pnbody.kernels.moments import MEASURED
from pnbody.kernels.tree import CELL
from pnbody.parallel.world import World

BRANCHES_PER_RANK = 64  # at least; one branch is how finely the work can be balanced
LEAST_COST = 0.5  # of the mean, for any body, which caps a domain at about twice its even share


@dataclass(frozen=True)
class Top:
    cells: np.ndarray  # `first` and `held` describe this rank's bodies before they move
    boxes: np.ndarray
    start: np.ndarray  # each cell's first body, counted over all ranks in depth-first order
    branches: np.ndarray  # in depth-first order


def as_table(bodies: np.ndarray) -> np.ndarray:
    return bodies.view(np.float64).reshape(-1, 8)


def split_top(world: World, bodies: np.ndarray, sources: int, stretch2: float) -> Top:
    """Build the top, a level at a time, sorting this rank's bodies by branch. Collective."""
    table, rows = as_table(bodies), np.empty(len(bodies), np.int32)
    first, held = np.array([0, sources]), np.array([sources, len(bodies) - sources])
    levels: list[tuple[np.ndarray, ...]] = []
    made = 0
    while len(first):
        boxes = np.empty((len(first), 8))
        building.bound(table, first, held, boxes)
        count, boxes = world.sum_and_maximum(held, boxes)
        if not levels:
            largest = max(count.sum() // (BRANCHES_PER_RANK * world.size), MEASURED)
            start = np.zeros(1, np.int64)
        start = np.column_stack([start, start + count[::2]]).ravel()
        cut = (count > largest) & (boxes[:, :4] + boxes[:, 4:] > 0).any(axis=1)
        made += len(first)
        levels.append((first, held, count, np.where(cut, made + 2 * (np.cumsum(cut) - 1), 0), boxes, start))
        first, held, start, lower = first[cut], held[cut], start[cut], np.empty(cut.sum(), np.int64)
        building.halve(table, first, held, boxes[cut], stretch2, rows, lower)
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
    np.cumsum(cost, out=running[1:])
    here = running[branches["first"] + branches["held"]] - running[branches["first"]]
    work = world.sum(here.astype(np.int64)) + branches["count"]
    work = np.maximum(work, LEAST_COST * work.sum() * branches["count"] / branches["count"].sum())
    return ((np.cumsum(work) - work / 2) / work.sum() * world.size).astype(np.int64)
