"""From bodies that sit anywhere to a tree over each rank's domain, under a top that all ranks share."""

from dataclasses import dataclass

import numpy as np

from pnbody.bodies import Bodies
from pnbody.kernels import building
from pnbody.kernels.moments import summarise, temper
from pnbody.kernels.tree import BODY, CELL, LEAF, Tree
from pnbody.kernels.unrolling import as_type, moment_columns
from pnbody.parallel.domains import Top, as_table, choose_owners, split_top
from pnbody.parallel.essential import GrowingTree, runs
from pnbody.parallel.routing import Route
from pnbody.parallel.world import World


@dataclass(frozen=True)
class Domain:
    """This rank's bodies, sorted by branch. Their `row` is their place at the end of `route`."""

    top: Top
    owners: np.ndarray  # of the branches
    bodies: np.ndarray
    route: Route
    stretch2: float


def split_domains(
    world: World, bodies: Bodies, mass: np.ndarray, weight: np.ndarray, cost: np.ndarray, stretch2: float
) -> Domain:
    """Collective."""
    table = np.empty(len(bodies), BODY)
    sources = building.pack(bodies.position, bodies.softening, mass, weight, bodies.id, table)
    top = split_top(world, table, sources, stretch2)
    rows = table["row"].astype(np.int32)
    owners = choose_owners(world, top, np.take(cost, rows))

    held, shares = top.cells["held"][top.branches].astype(np.int64), np.bincount(owners, minlength=world.size)
    pieces = world.exchange(held, shares, np.full(world.size, shares[world.rank])).reshape(world.size, -1)
    sending = np.bincount(owners, held, world.size).astype(np.int64)
    table = world.exchange(table, sending, pieces.sum(axis=1))
    table["row"] = np.arange(len(table))
    starts = np.cumsum(pieces).reshape(pieces.shape) - pieces
    table = np.take(table, runs(starts.T.ravel(), pieces.T.ravel()))
    return Domain(top, owners, table, Route.dealing(world, rows, sending), stretch2)


def build_tree(world: World, domain: Domain, order: int) -> GrowingTree:
    """Collective."""
    top, mine = domain.top, domain.top.branches[domain.owners == world.rank]
    room = len(top.cells) + 8 * len(domain.bodies) // LEAF
    while (grown := _grow_branches(domain, _owned_top(world, domain), mine, order, room)) is None:
        room *= 2
    tree = grown.tree

    shares, theirs = np.bincount(domain.owners, minlength=world.size), domain.owners != world.rank
    branches = world.concatenate(tree.cells[mine], shares)[theirs]
    opens = (branches["child"] > 0) | (branches["count"] <= LEAF)
    branches["child"], branches["held"] = np.where(opens, ~top.branches[theirs], 0), 0
    tree.cells[top.branches[theirs]] = branches
    tree.moments[top.branches] = world.concatenate(tree.moments[mine], shares)
    summarise(
        tree, top.boxes, np.flatnonzero(top.cells["child"])[::-1].copy(), np.empty(tree.moments.shape[1])
    )
    temper(tree, grown.cells)
    return grown


def _owned_top(world: World, domain: Domain) -> np.ndarray:
    """The top's cells, with `first` and `held` describing the bodies after their move."""
    top, cells = domain.top, domain.top.cells.copy()
    start = top.start - cells["count"][top.branches[domain.owners < world.rank]].sum()
    cells["first"] = np.clip(start, 0, len(domain.bodies))
    cells["held"] = np.clip(start + cells["count"], 0, len(domain.bodies)) - cells["first"]
    cells["owner"][top.branches] = domain.owners
    return cells


def _grow_branches(
    domain: Domain, top: np.ndarray, branches: np.ndarray, order: int, room: int
) -> GrowingTree | None:
    """None if `room` cells are too few."""
    moments = np.empty((room, moment_columns(order)), np.float32)
    tree = Tree(as_type(order), domain.stretch2, domain.bodies, np.empty(room, CELL), moments)
    tree.cells[: len(top)], moments[: len(top)], free = top, 0, len(top)
    boxes, rows, sums = np.empty((room, 8)), np.empty(len(tree.bodies), np.int32), np.empty(moments.shape[1])
    for branch in branches:
        start, free = free, building.grow(tree, as_table(tree.bodies), boxes, branch, free, room, rows)
        if free < 0:
            return None
        summarise(tree, boxes, np.append(np.arange(free - 1, start - 1, -1), branch), sums)
    return GrowingTree(tree, free, len(tree.bodies))
