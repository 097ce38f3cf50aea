"""A dry walk that finds which remote cells the real one will open."""

import numpy as np

from pnbody.kernels.compiling import kernel
from pnbody.kernels.opening import judge
from pnbody.kernels.tree import LEAF, Tree, node, part, parts


@kernel
def scout(tree: Tree, pairs: np.ndarray, count: int, blocked: np.ndarray) -> int:
    """Follow the first `count` (sink, source) pairs, using the other rows as a stack.

    List in `blocked` the pairs whose source's contents are needed but not here, and return their number,
    or -1 if either table is too small.
    """
    found = 0
    while count:
        count -= 1
        a, b = pairs[count, 0], pairs[count, 1]
        sink, source = node(tree, a), node(tree, b)
        if sink.held == 0 or source.child == 0 or source.held == source.count:
            continue
        if count + 2 * LEAF > len(pairs) or found == len(blocked):
            return -1
        verdict = judge(tree.order, sink, source, a == b)
        if (verdict.near or verdict.split_source) and source.child < 0:
            blocked[found, 0], blocked[found, 1] = a, b
            found += 1
        elif verdict.split_sink or verdict.split_source:
            for i in range(parts(sink) if verdict.split_sink else 1):
                for j in range(2 if verdict.split_source else 1):
                    pairs[count, 0] = part(sink, i) if verdict.split_sink else a
                    pairs[count, 1] = source.child + j if verdict.split_source else b
                    count += 1
    return found
