"""A dry walk that finds which remote cells the real one will open."""

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.opening import foresee
from pnbody.kernels.tree import LEAF, Tree, node, part, parts

BLOCKED = -1


@inlined
def _ways(tree: Tree, a: int, b: int) -> tuple[int, int]:
    """Into how many parts sink a and source b go: 1 if it stays whole, 0 if done, or `BLOCKED`."""
    sink, source = node(tree, a), node(tree, b)
    if sink.held == 0 or source.child == 0 or source.held == source.count:
        return 0, 0
    verdict = foresee(tree.order, tree.theta, tree.spline, sink, source, a == b)
    if (verdict.near or verdict.split_source) and source.child < 0:
        return BLOCKED, BLOCKED
    if verdict.near or verdict.far:
        return 0, 0
    return parts(sink) if verdict.split_sink else 1, 2 if verdict.split_source else 1


@inlined
def _list_pairs(tree: Tree, a: int, b: int, sinks: int, sources: int, pairs: np.ndarray, at: int) -> None:
    for i in range(sinks):
        for j in range(sources):
            pairs[at + i * sources + j, 0] = part(node(tree, a), i) if sinks > 1 else a
            pairs[at + i * sources + j, 1] = part(node(tree, b), j) if sources > 1 else b


@kernel
def scout(tree: Tree, pairs: np.ndarray, count: int, blocked: np.ndarray) -> int:
    """Follow the first `count` (sink, source) pairs, using the other rows as a stack.

    List in `blocked` the pairs whose source's contents are needed but not here, and return their number,
    or -1 if either table is too small.
    """
    found = 0
    while count:
        count -= 1
        if count + 2 * LEAF > len(pairs) or found == len(blocked):
            return -1
        a, b = pairs[count, 0], pairs[count, 1]
        sinks, sources = _ways(tree, a, b)
        if sinks == BLOCKED:
            blocked[found, 0], blocked[found, 1] = a, b
            found += 1
        else:
            _list_pairs(tree, a, b, sinks, sources, pairs, count)
            count += sinks * sources
    return found
