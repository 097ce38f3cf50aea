"""The kernels as the rest calls them: each function makes room for one, and shares it among threads."""

from functools import partial

import numpy as np

from pnbody.kernels import building, direct, moments, scouting, sums
from pnbody.kernels import walk as walking
from pnbody.kernels.sorting import finished
from pnbody.kernels.team import Team
from pnbody.kernels.tree import BODY, CELL, LEAF, SOURCES, TRACERS, Columns, Field, Tree, as_numbers
from pnbody.kernels.unrolling import as_type, moment_columns

TEAM = Team()
# Rough costs, against the tree's work on one body. They only decide how many threads are worth waking.
PAIRS_PER_BODY, SUMS_COST = 1000, 0.03


def pack(columns: Columns) -> tuple[np.ndarray, int]:
    """The table of bodies, those with mass first, and their count."""
    bodies = np.empty(len(columns.mass), BODY)
    return bodies, building.pack(columns, bodies)


def bound(bodies: np.ndarray, first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The box of each run of bodies."""
    boxes = np.empty((len(first), 8))
    building.bound(as_numbers(bodies), first, count, boxes)
    return boxes


def halve(
    bodies: np.ndarray,
    first: np.ndarray,
    count: np.ndarray,
    boxes: np.ndarray,
    stretch2: float,
    theta: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each run of bodies where its box says. Return the lower halves' counts, and all halves' boxes."""
    table, listed = as_numbers(bodies), np.empty(len(bodies), np.int32)
    lower, halves = np.empty_like(count), np.full((len(first), 2, 8), -np.inf)

    def cut(runs: slice) -> None:
        building.halve(
            table, first[runs], count[runs], boxes[runs], stretch2, theta, listed, lower[runs], halves[runs]
        )

    TEAM.map(cut, TEAM.share_runs(count))
    return lower, halves.reshape(-1, 8)


def regrouped(
    kept: np.ndarray, arrived: np.ndarray, kept_runs: np.ndarray, arrived_runs: np.ndarray
) -> np.ndarray:
    """A table of bodies, from runs of two others. It may use up the first."""
    count = kept_runs["count"].sum() + len(arrived)
    bodies = kept if count == len(kept) and not len(arrived) else np.empty(count, BODY)
    TEAM.map(
        lambda runs: building.copy_runs(kept, bodies, kept_runs[runs]), TEAM.share_runs(kept_runs["count"])
    )
    building.copy_runs(arrived, bodies, arrived_runs)
    return bodies


def grow(
    order: int,
    stretch2: float,
    bodies: np.ndarray,
    top: np.ndarray,
    branches: np.ndarray,
    theta: float | None = None,
) -> tuple[Tree, int]:
    """The top with all the cells below these branches, summarised, and the rows in use. Gaps are zeros."""
    shares = [branches[runs] for runs in TEAM.share_runs(top["count"][branches])]
    cells_per_body = 8 / LEAF if theta is None else 2
    room = np.array([16 + int(cells_per_body * top["count"][share].sum()) for share in shares])
    while True:
        ends = len(top) + np.cumsum(room)
        table = np.zeros((ends[-1], moment_columns(order)), np.float32)
        tree = Tree(as_type(order), stretch2, bodies, np.zeros(ends[-1], CELL), table, theta)
        tree.cells[: len(top)] = top
        grow_share = partial(_grow_share, tree, np.empty((ends[-1], 8)), np.empty(len(bodies), np.int32))
        free = TEAM.map(grow_share, shares, ends - room, ends)
        if min(free) >= 0:
            return tree, int(free[-1])
        room *= 2


def _grow_share(
    tree: Tree, boxes: np.ndarray, listed: np.ndarray, branches: np.ndarray, free: int, end: int
) -> int:
    table, sums = as_numbers(tree.bodies), np.empty(tree.moments.shape[1])
    for branch in branches:
        first, free = free, building.grow(tree, table, boxes, branch, free, end, listed)
        if free < 0:
            break
        moments.summarise(tree, boxes, np.append(np.arange(free - 1, first - 1, -1), branch), sums)
    return free


def scout(tree: Tree, pairs: np.ndarray) -> np.ndarray:
    """Follow (sink, source) pairs, and return those that are blocked by a remote source."""
    room = len(pairs) + len(tree.bodies) + 4096
    while True:
        stack, blocked = np.empty((2, room, 2), np.int32)
        stack[: len(pairs)] = pairs
        found = scouting.scout(tree, stack, len(pairs), blocked)
        if found >= 0:
            return blocked[:found]
        room *= 4


def walk(tree: Tree, owned: int) -> tuple[Field, float, np.ndarray]:
    """The field at the first bodies, the largest mass / distance³ of a near pair, and each share's tally."""
    room, roots = 1 << 16, (SOURCES, TRACERS) if tree.cells[SOURCES]["count"] else ()
    while True:
        field = Field(np.zeros((owned, 3)), np.zeros(owned), np.zeros(owned, np.float32))
        shares = TEAM.map(partial(_walk_share, tree, roots, room, field), TEAM.share_rows(owned))
        tides = sum((tides for tides, _ in shares), [0.0])
        if all(map(finished, tides)):
            return field, max(tides), np.array([tally for _, tally in shares])
        room *= 8


def _walk_share(
    tree: Tree, roots: tuple, room: int, field: Field, rows: slice
) -> tuple[list[float], np.ndarray]:
    work = walking.scratch(len(tree.order), room)
    return [walking.walk(tree, root, rows.start, rows.stop, work, field) for root in roots], work.tally


def sum_pairs(
    position: np.ndarray, softening: np.ndarray, own: np.ndarray, sources: direct.Sources
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sink's acceleration, potential, and largest mass / distance³."""
    acceleration, potential, tides = map(np.empty_like, (position, softening, softening))

    def add(rows: slice) -> float:
        mine = sources._replace(softening2=sources.softening2.copy())  # the kernel writes to it
        return direct.sum_pairs(
            position[rows], softening[rows], own[rows], mine, acceleration[rows], potential[rows], tides[rows]
        )

    TEAM.map(add, TEAM.share_rows(len(own), len(sources.mass) / PAIRS_PER_BODY))
    return acceleration, potential, tides


def add_columns(table: np.ndarray) -> np.ndarray:
    """Each column's unrounded sum."""
    limbs = np.zeros((table.shape[1], sums.LIMBS), np.int64)
    sums.add_columns(table, limbs)
    return limbs


def add_conserved(
    mass: np.ndarray, position: np.ndarray, velocity: np.ndarray, potential: np.ndarray
) -> np.ndarray:
    """The unrounded sums of `sums.conserved`."""

    def add(rows: slice) -> np.ndarray:
        limbs = np.zeros((sums.CONSERVED, sums.LIMBS), np.int64)
        sums.add_conserved(mass[rows], position[rows], velocity[rows], potential[rows], limbs)
        return limbs

    return np.sum(TEAM.map(add, TEAM.share_rows(len(mass), SUMS_COST)), axis=0)
