"""From bodies that sit anywhere to a tree over each rank's domain, under a top that all ranks share."""

from dataclasses import dataclass

import numpy as np

from pnbody.kernels import threaded
from pnbody.kernels.moments import summarise, temper
from pnbody.kernels.tree import BODY, LEAF, RUN, Columns, as_numbers
from pnbody.parallel.domains import Top, choose_owners, split_top
from pnbody.parallel.essential import GrowingTree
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
    theta: float | None = None  # with one, the cells are cubes


def split_domains(
    world: World, columns: Columns, cost: np.ndarray, stretch2: float, theta: float | None = None
) -> Domain:
    """Collective."""
    table, sources = threaded.pack(columns)
    top = split_top(world, table, sources, stretch2, theta)
    rows = table["row"].astype(np.int32)
    owners = choose_owners(world, top, np.take(cost, rows))

    held, shares = top.cells["held"][top.branches].astype(np.int64), np.bincount(owners, minlength=world.size)
    pieces = world.exchange(held, shares, np.full(world.size, shares[world.rank])).reshape(world.size, -1)
    sending = np.bincount(owners, held, world.size).astype(np.int64)
    route = Route.dealing(world, rows, sending)
    kept = range(sending[: world.rank].sum(), sending[: world.rank + 1].sum())
    leaving = np.concatenate([as_numbers(table[: kept.start]), as_numbers(table[kept.stop :])])
    arrived = world.exchange(leaving, route.sending, route.receiving).view(BODY)[:, 0]
    table = threaded.regrouped(table, arrived, *_runs(pieces, world.rank, kept))
    return Domain(top, owners, table, route, stretch2, theta)


def _runs(pieces: np.ndarray, rank: int, kept: range) -> tuple[np.ndarray, np.ndarray]:
    """The arguments of `copy_runs` that put the kept and the arrived bodies in branch order.

    `pieces` counts this rank's bodies by the rank that they come from, and by branch.
    """
    runs = np.empty(pieces.shape, RUN)
    runs["count"], runs["target"] = pieces, np.cumsum(pieces.T).reshape(pieces.T.shape).T - pieces
    runs["source"] = runs["row"] = np.cumsum(pieces).reshape(pieces.shape) - pieces
    runs["source"][rank] += kept.start - pieces[:rank].sum()
    runs["source"][rank + 1 :] -= len(kept)
    return runs[rank], np.delete(runs, rank, axis=0).ravel()


def build_tree(world: World, domain: Domain, order: int) -> GrowingTree:
    """Collective."""
    top, own = domain.top, domain.owners == world.rank
    mine = top.branches[own]
    tree, used = threaded.grow(
        order, domain.stretch2, domain.bodies, _owned_top(world, domain), mine, domain.theta
    )

    shares = np.bincount(domain.owners, minlength=world.size)
    branches = world.concatenate(tree.cells[mine], shares)
    remote = ~own & ((branches["child"] > 0) | (branches["count"] <= LEAF))
    branches["child"][remote], branches["held"][~own] = ~top.branches[remote], 0
    tree.cells[top.branches] = branches
    tree.moments[top.branches] = world.concatenate(tree.moments[mine], shares)

    above_branches = np.flatnonzero(top.cells["child"])[::-1].copy()
    summarise(tree, top.boxes, above_branches, np.empty(tree.moments.shape[1]))
    if domain.theta is None:
        temper(tree, used)
    return GrowingTree(tree, used, len(domain.bodies))


def _owned_top(world: World, domain: Domain) -> np.ndarray:
    """The top's cells, with `first` and `held` describing the bodies after their move."""
    top, cells = domain.top, domain.top.cells.copy()
    start = top.start - cells["count"][top.branches[domain.owners < world.rank]].sum()
    cells["first"] = np.clip(start, 0, len(domain.bodies))
    cells["held"] = np.clip(start + cells["count"], 0, len(domain.bodies)) - cells["first"]
    cells["owner"][top.branches] = domain.owners
    return cells
