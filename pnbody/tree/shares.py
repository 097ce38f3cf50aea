"""The runs of a rank's bodies that its threads walk. Each is whole leaves, and has one writer."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pnbody.backends.compiling import inlined
from pnbody.backends.threads import THREADS
from pnbody.tree.layout import Node, Tree


class Share(NamedTuple):
    first: int  # body
    stop: int


@inlined
def owns(share: Share, node: Node) -> bool:
    """Whether any of the node's bodies is in the share."""
    return (node.held > 0) & (node.first < share.stop) & (node.first + node.held > share.first)


def shares_of(tree: Tree, own_cells: int, owned: int) -> list[tuple[Share, int]]:
    """One for each thread, of equal cost, since both threads pay for a pair across a border.

    Each comes with the number of its leaves.
    """
    count, cells = THREADS.for_work(owned), tree.cells[:own_cells]
    starts = cells["first"][(cells["child"] == 0) & (cells["held"] > 0)]
    if count == 1:
        return [(Share(0, owned), len(starts))]
    starts = np.sort(starts)
    cost = np.cumsum(
        np.add.reduceat(tree.bodies["cost"][:owned], starts) + np.diff(starts, append=owned), dtype=float
    )
    cuts = [0, *np.searchsorted(cost, cost[-1] * np.arange(1, count) / count).tolist(), len(starts)]
    borders = np.append(starts, owned)
    return [(Share(int(borders[a]), int(borders[b])), b - a) for a, b in pairwise(cuts) if a < b]
