"""Some rows from each rank, laid end to end in rank order."""

import numpy as np

from pnbody.parallel.world import World


class Pool:
    def __init__(self, world: World, count: int) -> None:
        """This rank puts in `count` rows. Collective."""
        self.world, self.counts = world, np.array(world.collect(count))
        first = int(self.counts[: world.rank].sum())
        self.own, self.total = slice(first, first + count), int(self.counts.sum())

    def joined(self, rows: np.ndarray) -> np.ndarray:
        """Every rank's rows of one column. Collective."""
        return self.world.concatenate(rows, self.counts)

    def origins(self, rows: np.ndarray) -> np.ndarray:
        """For each row of the pool, which of this rank's `rows` it is; -1 for another rank's."""
        origins = np.full(self.total, -1)
        origins[self.own] = rows
        return origins
