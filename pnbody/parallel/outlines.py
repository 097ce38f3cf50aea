"""Where the other ranks' bodies lie, for a neighbour search that must go on there."""

import numpy as np

from pnbody.kernels.box_tree import CHILD, BoxTree, box_tree
from pnbody.parallel.pool import Pool
from pnbody.parallel.world import World

OUTLINE = 255  # cells at the top of a rank's tree, whose lowest the other ranks see


def other_ranks(world: World, tree: BoxTree) -> tuple[BoxTree, np.ndarray]:
    """A tree of boxes that hold all the other ranks' items, and the rank of each box. Collective."""
    child = tree.cells[:OUTLINE, CHILD]
    lowest = np.flatnonzero(((child == 0) | (child >= OUTLINE)) & (len(tree.low) > 0))
    pool = Pool(world, len(lowest))
    boxes = pool.joined(np.stack([tree.cell_low[lowest], tree.cell_high[lowest]], axis=1))
    owners = np.repeat(np.arange(world.size), pool.counts)
    boxes, owners = boxes[owners != world.rank], owners[owners != world.rank]
    return box_tree(boxes[:, 0].copy(), boxes[:, 1].copy()), owners
