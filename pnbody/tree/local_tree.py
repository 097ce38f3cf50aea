"""The tree over one rank's domain, under the top that all ranks share."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pnbody.backends.compiling import kernel
from pnbody.backends.simd import larger
from pnbody.backends.threads import THREADS
from pnbody.parallel.world import World
from pnbody.tree.boxes import BOX
from pnbody.tree.building import grow
from pnbody.tree.domains import Domain, strictness_of
from pnbody.tree.layout import CELL, LEAF, Tree, as_numbers
from pnbody.tree.method import TreeMethod
from pnbody.tree.top import TopTree
from pnbody.tree.upward import summarise


@dataclass
class LocalTree:
    """Its tables have spare rows, for what it imports."""

    tree: Tree
    cells: int  # rows in use
    bodies: int
    top: TopTree
    owners: np.ndarray  # of its branches


def build_tree(world: World, method: TreeMethod, domain: Domain) -> LocalTree:
    """Collective."""
    mine = domain.top.branches[domain.owners == world.rank]
    tree, used = _grow_branches(method, domain.bodies, _owned_top(world, domain), mine)
    local = LocalTree(tree, used, len(domain.bodies), domain.top, domain.owners)
    _join_branches(world, local)
    return local


def allow_errors(world: World, local: LocalTree, cells: int, old_acceleration: np.ndarray) -> None:
    """Anew, for its own bodies and its first `cells`. What it has imported is dropped. Collective."""
    local.cells, local.bodies = cells, len(old_acceleration)
    _set_strictness(local.tree, cells, old_acceleration)
    _join_branches(world, local)


@kernel
def _set_strictness(tree: Tree, cells: int, old_acceleration: np.ndarray) -> None:
    for index in range(cells - 1, -1, -1):
        cell, strictness = tree.cells[index], 0.0
        for k in range(cell.child, cell.child + 2 if cell.child > 0 and cell.held else 0):
            strictness = larger(tree.cells[k].strictness, strictness)
        for i in range(cell.first, cell.first + cell.held if cell.child == 0 else 0):
            tree.bodies[i].strictness = strictness_of(tree.method.threshold, old_acceleration[i])
            strictness = larger(tree.bodies[i].strictness, strictness)
        cell.strictness = strictness


def _join_branches(world: World, local: LocalTree) -> None:
    """Give every rank the cell at the head of each branch, and finish the top. Collective."""
    tree, top, own = local.tree, local.top, local.owners == world.rank
    mine, shares = top.branches[own], np.bincount(local.owners, minlength=world.size)
    branches = world.concatenate(tree.cells[mine], shares)
    remote = ~own & ((branches["child"] > 0) | (branches["count"] <= LEAF))
    branches["child"][remote], branches["held"][~own] = ~top.branches[remote], 0
    tree.cells[top.branches] = branches
    tree.moments[top.branches] = world.concatenate(tree.moments[mine], shares)

    above_branches = np.flatnonzero(top.cells["child"])[::-1].copy()
    summarise(tree, top.boxes, above_branches, np.empty(tree.moments.shape[1]))
    tree.method.finish(tree, local.cells)


def _owned_top(world: World, domain: Domain) -> np.ndarray:
    """The top's cells, with `first` and `held` describing the bodies after their move."""
    top, cells = domain.top, domain.top.cells.copy()
    start = top.start - cells["count"][top.branches[domain.owners < world.rank]].sum()
    cells["first"] = np.clip(start, 0, len(domain.bodies))
    cells["held"] = np.clip(start + cells["count"], 0, len(domain.bodies)) - cells["first"]
    cells["owner"][top.branches] = domain.owners
    return cells


def _grow_branches(
    method: TreeMethod, bodies: np.ndarray, top: np.ndarray, branches: np.ndarray
) -> tuple[Tree, int]:
    """The top with all the cells below these branches, summarised, and the rows in use. Gaps are zeros."""
    shares = [branches[runs] for runs in THREADS.share_runs(top["count"][branches])]
    room = np.array([16 + int(method.cells_per_body * top["count"][share].sum()) for share in shares])
    while True:
        ends = len(top) + np.cumsum(room)
        table = np.zeros((ends[-1], method.moment_columns), np.float32)
        tree = Tree(method, bodies, np.zeros(ends[-1], CELL), table)
        tree.cells[: len(top)] = top
        grow_share = partial(_grow_share, tree, np.empty((ends[-1], BOX)), np.empty(len(bodies), np.int32))
        free = THREADS.map(grow_share, shares, ends - room, ends)
        if min(free) >= 0:
            return tree, int(free[-1])
        room *= 2


def _grow_share(
    tree: Tree, boxes: np.ndarray, listed: np.ndarray, branches: np.ndarray, free: int, end: int
) -> int:
    table, room = as_numbers(tree.bodies), np.empty(tree.moments.shape[1])
    for branch in branches:
        first, free = free, grow(tree, table, boxes, branch, free, end, listed)
        if free < 0:
            break
        summarise(tree, boxes, np.append(np.arange(free - 1, first - 1, -1), branch), room)
    return free
