"""The walk: each sink settles what it can of its sources, and hands the rest to its parts.

Sinks only read sources, and each meets its own in an order that the tree alone fixes. So walking any run of
bodies gives them the same bits as walking them all.
"""

import math
from typing import NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.far import FarBatch, add_far_field, far_batch
from pnbody.kernels.multipoles import local_terms
from pnbody.kernels.near import NearBatch, add_near_field, add_to_body, near_batch
from pnbody.kernels.opening import judge
from pnbody.kernels.tree import LEAF, SOURCES, Field, Node, Tree, inverse, larger, node, offset, part, parts
from pnbody.kernels.unrolling import l2l, l2p

NO_ROOM = -1.0

LEVEL = np.dtype(
    [
        ("sink", "i8"),
        ("visited", "i8"),  # parts of it
        ("start", "i8"),  # of the sources that it hands down
        ("end", "i8"),
        ("cost", "f8"),  # for each of its bodies, so far
    ]
)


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


def scratch(order: int, room: int) -> Scratch:
    """Space for lists of `room` nodes, in a tree up to `room` / 64 deep."""
    depth = room // 64
    handed, queue, far, near = np.empty((4, room), np.int32)
    path, local = np.empty(depth, LEVEL), np.empty((depth, len(local_terms(order))))
    return Scratch(path, local, handed, queue, far, near, far_batch(order), near_batch(), np.empty(4))


@kernel
def walk(tree: Tree, root: int, first: int, last: int, work: Scratch, field: Field) -> float:
    """Add the field at the root's bodies from `first` to `last`, which must not divide a leaf.

    Return the largest mass / distance³ of a near pair, or `NO_ROOM` if `work` is too small.
    """
    above = work.path[0]
    above.start, above.end, above.cost, work.handed[0] = 0, 1, 0.0, SOURCES
    index, depth, tide = root, 1, 0.0
    while True:
        sink, above, level = node(tree, index), work.path[depth - 1], work.path[depth]
        if sink.held and sink.first < last and sink.first + sink.held > first:
            far, near, end = _sort_sources(tree, index, work.handed[above.start : above.end], above.end, work)
            if end < 0 or depth + 1 == len(work.path):
                return NO_ROOM
            _inherit(
                tree, sink, index >= 0 and depth > 1, above.sink, work.local[depth - 1], work.local[depth]
            )
            add_far_field(tree, sink, work.far[:far], work.far_batch, work.local[depth])
            pairs, steepest = add_near_field(tree, sink, work.near[:near], work.near_batch, field)
            tide = larger(steepest, tide)
            level.sink, level.visited, level.start, level.end = index, 0, above.end, end
            level.cost = (above.cost if index >= 0 else 0.0) + pairs + far * len(work.local[0]) / sink.count
            if sink.child == 0:
                _evaluate(tree, sink, work.local[depth], level.cost, work.point, field)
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
def _sort_sources(
    tree: Tree, index: int, sources: np.ndarray, end: int, work: Scratch
) -> tuple[int, int, int]:
    """Sort sources into far, near and handed down, opening them as needed. Return where those lists end.

    Verdicts cannot be predicted, so each source is written to every list and counted in the right one.
    """
    sink, queued, far, near, s = node(tree, index), len(sources), 0, 0, 0
    for k in range(queued):
        work.queue[k] = sources[k]
    while s < queued:
        if max(queued, end) + LEAF > len(work.queue):
            return 0, 0, -1
        other = work.queue[np.uint32(s)]
        s += 1
        source = node(tree, other)
        verdict = judge(tree.order, sink, source, other == index)
        work.far[np.uint32(far)] = work.near[np.uint32(near)] = other
        far += verdict.far
        near += verdict.near
        if (verdict.near | verdict.split_source) & (source.child < 0):
            raise AssertionError("the walk met a cell that was not imported")
        if verdict.split_source & (source.child == 0):
            target, start = (work.handed, end) if verdict.split_sink else (work.queue, queued)
            for k in range(source.count):
                target[start + k] = part(source, k)
            end += source.count * verdict.split_sink
            queued += source.count * (not verdict.split_sink)
            continue
        work.queue[np.uint32(queued)], work.queue[np.uint32(queued + 1)] = source.child, source.child + 1
        queued += 2 * (verdict.split_source & (not verdict.split_sink))
        work.handed[np.uint32(end)] = source.child if verdict.split_source else other
        work.handed[np.uint32(end + 1)] = source.child + 1
        end += verdict.split_sink + (verdict.split_sink & verdict.split_source)
    return far, near, end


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
def _evaluate(
    tree: Tree, sink: Node, local: np.ndarray, cost: float, point: np.ndarray, field: Field
) -> None:
    per_length = inverse(sink.radius)
    for i in range(sink.first, sink.first + sink.count):
        body = tree.bodies[i]
        l2p(tree.order, point, local, offset(body, sink, per_length), sink.radius)
        if sink.count > LEAF and body.mass > 0:  # many bodies at one point: their field includes this one's
            point[0] -= body.mass / math.sqrt(body.softening2)
        add_to_body(field, i, point[0], point[1], point[2], point[3])
        field.cost[i] += cost
