"""Sorting one sink's sources into far, near and handed down."""

from typing import Any

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import prefetch
from pnbody.kernels.opening import judge
from pnbody.kernels.tree import CELL, LEAF, Tree, node, part

CHILDREN_BYTES = 2 * CELL.itemsize
NO_ROOM = -1  # the lists or the path are too short
MISSING = -2  # a cell that must be opened was not imported


def finished(code: float) -> bool:
    """Whether a walk that returned this had room enough."""
    if code == MISSING:
        raise AssertionError("the walk met a cell that was not imported")
    return code != NO_ROOM


@inlined
def sort_sources(tree: Tree, index: int, start: int, end: int, work: Any) -> tuple[int, int, int]:
    """Sort `handed[start:end]`, opening sources as needed. Return where the three lists end, or a code.

    Verdicts cannot be predicted, so each source is written to every list and counted in the right one.
    """
    sink, queued, far, near, s = node(tree, index), end - start, 0, 0, 0
    for k in range(queued):
        work.queue[k] = work.handed[start + k]
    while s < queued:
        if max(queued, end) + LEAF > len(work.queue):
            return 0, 0, NO_ROOM
        other = work.queue[np.uint32(s)]
        s += 1
        source = node(tree, other)
        prefetch(tree.cells, source.child, CHILDREN_BYTES)
        verdict = judge(tree.order, tree.theta, tree.spline, sink, source, other == index)
        work.far[np.uint32(far)] = work.near[np.uint32(near)] = other
        far += verdict.far
        near += verdict.near
        if (verdict.near | verdict.split_source) & (source.child < 0):
            return 0, 0, MISSING
        if verdict.split_source & (source.child == 0):
            target, at = (work.handed, end) if verdict.split_sink else (work.queue, queued)
            for k in range(source.count):
                target[at + k] = part(source, k)
            end += source.count * verdict.split_sink
            queued += source.count * (not verdict.split_sink)
            continue
        work.queue[np.uint32(queued)], work.queue[np.uint32(queued + 1)] = source.child, source.child + 1
        queued += 2 * (verdict.split_source & (not verdict.split_sink))
        work.handed[np.uint32(end)] = source.child if verdict.split_source else other
        work.handed[np.uint32(end + 1)] = source.child + 1
        end += verdict.split_sink + (verdict.split_sink & verdict.split_source)
    return far, near, end
