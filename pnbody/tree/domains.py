"""Domain decomposition: the ranks get runs of the top tree's branches, depth first, of equal work."""

from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.backends.simd import larger
from pnbody.backends.threads import THREADS
from pnbody.core.bodies import Bodies
from pnbody.parallel.routing import Route
from pnbody.parallel.world import World
from pnbody.tree.layout import BODY, as_numbers
from pnbody.tree.method import TreeMethod
from pnbody.tree.top import TopTree, build_top

LEAST_COST = 0.5  # of the mean, for any body, which caps a domain at about twice its even share
LEAST_ACCELERATION = 1e-290  # stands for 0, and leaves a strictness finite
# Neighbouring bodies that are copied together: their first place in two tables, and their first new `row`.
RUN = np.dtype([(name, "i8") for name in ("source", "target", "count", "row")], align=True)


class Hints(NamedTuple):
    """What one evaluation of the tree tells the next about each body."""

    old_acceleration: np.ndarray  # sets the error allowed: |a|, or the tree's part if less, or a floor
    cost: np.ndarray  # balances the domains

    @classmethod
    def blank(cls, count: int) -> Self:
        """They allow any error."""
        return cls(np.full(count, np.inf), np.zeros(count, np.float32))


class SpentHints(Hints):
    """Hints that nobody will read again, so the walk may take their memory."""


class Domain(NamedTuple):
    """This rank's bodies, sorted by branch. Their `row` is their place at the end of `route`."""

    top: TopTree
    owners: np.ndarray  # of the branches
    bodies: np.ndarray
    route: Route


def decompose(world: World, method: TreeMethod, bodies: Bodies, G: float, hints: Hints) -> Domain:
    """Collective."""
    table = np.empty(len(bodies), BODY)
    columns = bodies.position, bodies.softening, bodies.mass, bodies.id, *hints
    top = build_top(world, method, table, _pack(columns, G, method.threshold, table))
    rows = table["row"].astype(np.int32)
    owners = _choose_owners(world, top, table["cost"])

    held, shares = top.cells["held"][top.branches].astype(np.int64), np.bincount(owners, minlength=world.size)
    pieces = world.exchange(held, shares, np.full(world.size, shares[world.rank])).reshape(world.size, -1)
    sending = np.bincount(owners, held, world.size).astype(np.int64)
    route = Route.dealing(world, rows, sending)
    kept = range(sending[: world.rank].sum(), sending[: world.rank + 1].sum())
    leaving = np.concatenate([as_numbers(table[: kept.start]), as_numbers(table[kept.stop :])])
    arrived = world.exchange(leaving, route.sending, route.receiving).view(BODY)[:, 0]
    return Domain(top, owners, _regrouped(table, arrived, *_runs(pieces, world.rank, kept)), route)


@inlined
def strictness_of(threshold: float, old_acceleration: float) -> float:
    return 1 / (threshold * larger(old_acceleration, LEAST_ACCELERATION))


@kernel
def _pack(columns: tuple, G: float, threshold: float, table: np.ndarray) -> int:
    """Fill the table of bodies, those with mass first, and count those."""
    position, softening, mass, ids, old_acceleration, cost = columns
    sources, tracers = 0, len(table)
    for row in range(len(table)):
        has_mass = mass[row] > 0
        body = table[sources if has_mass else tracers - 1]
        sources, tracers = sources + has_mass, tracers - (not has_mass)
        body.x, body.y, body.z = position[row, 0], position[row, 1], position[row, 2]
        body.softening2 = softening[row] * softening[row]
        body.strictness = strictness_of(threshold, old_acceleration[row])
        body.mass, body.id, body.row, body.cost = G * mass[row], ids[row], row, cost[row]
    return sources


def _choose_owners(world: World, top: TopTree, cost: np.ndarray) -> np.ndarray:
    """Each branch's rank, so that all get about the same work. `cost` is by sorted body. Collective."""
    branches = top.cells[top.branches]
    running = np.zeros(len(cost) + 1)
    np.cumsum(cost, dtype=np.float64, out=running[1:])
    here = running[branches["first"] + branches["held"]] - running[branches["first"]]
    work = world.sum(here.astype(np.int64)) + branches["count"]
    work = np.maximum(work, LEAST_COST * work.sum() * branches["count"] / branches["count"].sum())
    return ((np.cumsum(work) - work / 2) / work.sum() * world.size).astype(np.int64)


def _runs(pieces: np.ndarray, rank: int, kept: range) -> tuple[np.ndarray, np.ndarray]:
    """The arguments of `_regrouped` that put the kept and the arrived bodies in branch order.

    `pieces` counts this rank's bodies by the rank that they come from, and by branch.
    """
    runs = np.empty(pieces.shape, RUN)
    runs["count"], runs["target"] = pieces, np.cumsum(pieces.T).reshape(pieces.T.shape).T - pieces
    runs["source"] = runs["row"] = np.cumsum(pieces).reshape(pieces.shape) - pieces
    runs["source"][rank] += kept.start - pieces[:rank].sum()
    runs["source"][rank + 1 :] -= len(kept)
    return runs[rank], np.delete(runs, rank, axis=0).ravel()


def _regrouped(
    kept: np.ndarray, arrived: np.ndarray, kept_runs: np.ndarray, arrived_runs: np.ndarray
) -> np.ndarray:
    """A table of bodies, from runs of two others. It may use up the first."""
    count = kept_runs["count"].sum() + len(arrived)
    bodies = kept if count == len(kept) and not len(arrived) else np.empty(count, BODY)
    shares = THREADS.share_runs(kept_runs["count"])
    THREADS.map(lambda runs: _copy_runs(kept, bodies, kept_runs[runs]), shares)
    _copy_runs(arrived, bodies, arrived_runs)
    return bodies


@kernel
def _copy_runs(source: np.ndarray, target: np.ndarray, runs: np.ndarray) -> None:
    for k in range(len(runs)):
        run = runs[k]
        for i in range(run.count):
            target[run.target + i] = source[run.source + i]
            target[run.target + i].row = run.row + i
