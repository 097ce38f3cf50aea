"""The walk: each sink settles what it can of its sources, and hands the rest to its parts.

Sinks only read sources, and each meets its own in an order that the tree alone fixes. So walking any run of
bodies gives them the same bits as walking them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.cubes import add_masses
from pnbody.kernels.far import FarBatch, add_far_field, far_batch
from pnbody.kernels.lanes import larger
from pnbody.kernels.multipoles import local_terms
from pnbody.kernels.near import NearBatch, add_near_field, add_to_body, near_batch
from pnbody.kernels.sorting import NO_ROOM, sort_sources
from pnbody.kernels.tree import LEAF, SOURCES, Field, Node, Tree, inverse, node, offset, part, parts
from pnbody.kernels.unrolling import l2l, l2p

ROOM_PER_LEVEL = 256  # a walk with room for lists of n nodes can go n / 256 levels deep

LEVEL = np.dtype(
    [
        ("sink", "i8"),
        ("visited", "i8"),  # parts of it
        ("start", "i8"),  # of the sources that it hands down
        ("end", "i8"),
        ("cost", "f8"),  # for each of its bodies, so far
        ("interactions", "i8"),  # these two are not yet in the tally
        ("cells", "i8"),
        ("depth", "i8"),
    ],
    align=True,
)
INTERACTIONS, CELLS, DEPTH = range(3)  # of a tally


class Scratch(NamedTuple):
    path: np.ndarray  # one LEVEL for each sink from the root down
    local: np.ndarray  # their expansions
    handed: np.ndarray  # their unsettled sources
    queue: np.ndarray
    far: np.ndarray
    near: np.ndarray
    far_batch: FarBatch
    near_batch: NearBatch
    point: np.ndarray  # psi and the acceleration at one body
    tally: np.ndarray


def scratch(order: int, room: int) -> Scratch:
    depth = room // ROOM_PER_LEVEL
    handed, queue, far, near = np.empty((4, room), np.int32)
    path, local = np.empty(depth, LEVEL), np.empty((depth, len(local_terms(order))))
    batches = far_batch(order), near_batch()
    return Scratch(path, local, handed, queue, far, near, *batches, np.empty(4), np.zeros(3, np.int64))


@kernel
def walk(tree: Tree, root: int, first: int, last: int, work: Scratch, field: Field) -> float:
    """Add the field in the root's leaves that start at bodies `first` to `last`.

    Return the largest mass / distance³ of a near pair, or a negative code from `sorting`.
    """
    above = work.path[0]
    above.start, above.end, above.cost, work.handed[0] = 0, 1, 0.0, SOURCES
    above.interactions = above.cells = above.depth = above.visited = 0
    index, depth, tide = root, 1, 0.0
    while True:
        sink, above, level = node(tree, index), work.path[depth - 1], work.path[depth]
        if index < 0 or _reaches(sink, first, last):
            far, near, end = sort_sources(tree, index, above.start, above.end, work)
            if end < 0 or depth + 1 == len(work.path):
                return float(min(end, NO_ROOM))
            level.sink, level.visited, level.start, level.end = index, 0, above.end, end
            if tree.theta is None:
                interactions, steepest = _add_expansions(tree, sink, depth, far, near, work, field)
            else:
                interactions, steepest = _add_cubes(tree, tree.theta, sink, far, near, work, field)
            tide = larger(steepest, tide)
            is_cell = index >= 0 and (tree.theta is None or depth == 1 or sink.weight < np.inf)
            _count(sink, interactions, is_cell and root == SOURCES, above, level, work.tally)
            if sink.child or end > above.end:
                depth += 1
        while depth > 1 and work.path[depth - 1].visited == parts(node(tree, work.path[depth - 1].sink)):
            depth -= 1
        if depth == 1:
            return tide
        above = work.path[depth - 1]
        index = part(node(tree, above.sink), above.visited)
        above.visited += 1


@inlined
def _add_expansions(
    tree: Tree, sink: Node, depth: int, far: int, near: int, work: Scratch, field: Field
) -> tuple[int, float]:
    """Return the number of expansions and pair forces, and the largest tide."""
    above, level, local = work.path[depth - 1], work.path[depth], work.local[depth]
    _inherit(tree, sink, level.sink >= 0 and depth > 1, above.sink, work.local[depth - 1], local)
    add_far_field(tree, sink, work.far[:far], work.far_batch, local)
    pairs, steepest = add_near_field(tree, sink, work.near[:near], work.near_batch, field)
    level.cost = (above.cost if level.sink >= 0 else 0.0) + pairs + far * len(local) / sink.count
    if sink.child == 0:
        _evaluate(tree, sink, local, level.cost, work, field)
    meets_itself = pairs > 0 and level.sink >= 0 and work.path[1].sink == SOURCES
    return far + (pairs - meets_itself) * sink.count, steepest


@inlined
def _add_cubes(
    tree: Tree, theta: float | None, sink: Node, far: int, near: int, work: Scratch, field: Field
) -> tuple[int, float]:
    """As `_add_expansions`. All that is near is the leaf itself, whose other bodies are one mass."""
    if theta is not None:  # noqa: SIM102, since numba drops only a plain test for None
        if sink.child == 0:
            steepest = add_masses(tree, sink, work.far[:far], near > 0, field)
            return (far + near * (sink.count > 1)) * sink.count, steepest
    return 0, 0.0


@inlined
def _count(sink: Node, interactions: int, is_cell: bool, above: Any, level: Any, tally: np.ndarray) -> None:
    """Many ranks and threads may pass through a cell, so its counts go down to its first leaf."""
    inherits = level.sink >= 0 and above.visited == 1
    level.interactions = interactions + above.interactions * inherits
    level.cells, level.depth = is_cell + above.cells * inherits, above.depth + is_cell
    if sink.child == 0:
        tally[INTERACTIONS] += level.interactions
        tally[CELLS] += level.cells
        tally[DEPTH] = max(level.depth - 1, tally[DEPTH])


@inlined
def _reaches(cell: Node, first: int, last: int) -> bool:
    final = cell.first + cell.held - 1 if cell.child else cell.first
    return cell.held > 0 and cell.first < last and final >= first


@inlined
def _inherit(
    tree: Tree, sink: Node, inherits: bool, parent: int, above: np.ndarray, local: np.ndarray
) -> None:
    """A root starts from nothing. So does a single body, which already has its leaf's field."""
    if inherits:
        cell = tree.cells[parent]
        per_length = inverse(cell.radius)
        l2l(tree.order, local, above, offset(sink, cell, per_length), cell.radius, sink.radius * per_length)
    else:
        for term in range(len(local)):
            local[term] = 0


@inlined
def _evaluate(tree: Tree, sink: Node, local: np.ndarray, cost: float, work: Scratch, field: Field) -> None:
    per_length, point = inverse(sink.radius), work.point
    for i in range(sink.first, sink.first + sink.count):
        body = tree.bodies[i]
        l2p(tree.order, point, local, offset(body, sink, per_length), sink.radius)
        if sink.count > LEAF and body.mass > 0:  # many bodies at one point: their field includes this one's
            point[0] -= body.mass / math.sqrt(body.softening2)
        add_to_body(field, i, point[0], point[1], point[2], point[3])
        field.cost[i] += cost
