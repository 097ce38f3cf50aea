"""One rank's threads. Kernels release the interpreter's lock, and no result depends on how work is shared."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

LEAST_SHARE = 2000  # bodies of the tree's work: less is done sooner than a thread is woken
SHARES_PER_THREAD = 24  # where the work in a share cannot be foreseen
SHARES_OF_RUNS = 2  # for each thread: their work follows their counts
SORTED_PER_WALKED = 10  # bodies that are cut or copied, for the tree's work on one


class ThreadPool:
    def __init__(self) -> None:
        self.size, self._pool = 1, ThreadPoolExecutor(1)
        os.register_at_fork(after_in_child=self._renew)  # a forked process inherits no threads

    def resize(self, size: int) -> None:
        if size != self.size:
            self.size = size
            self._renew()

    def _renew(self) -> None:
        self._pool = ThreadPoolExecutor(self.size)

    def map(self, function: Callable, shares: list, *others: Iterable) -> list:
        return list((self._pool.map if len(shares) > 1 else map)(function, shares, *others))

    def share_rows(self, count: int, cost: float = 1.0) -> list[slice]:
        """Even shares of rows that each cost this many bodies of the tree's work."""
        shares = self._shares(count * cost, SHARES_PER_THREAD)
        return [slice(*ends) for ends in pairwise(count * k // shares for k in range(shares + 1))]

    def share_runs(self, counts: np.ndarray) -> list[slice]:
        """Shares of runs, with about as many bodies in each."""
        total, shares = counts.sum(), self._shares(counts.sum() / SORTED_PER_WALKED, SHARES_OF_RUNS)
        cuts = np.searchsorted(np.cumsum(counts) - counts / 2, total * np.arange(1, shares) / shares)
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(counts)])]

    def for_work(self, work: float) -> int:
        """How many threads are worth waking for the tree's work on this many bodies."""
        return self._shares(work, 1)

    def _shares(self, work: float, per_thread: int) -> int:
        return 1 if self.size == 1 else max(1, min(self.size * per_thread, int(work / LEAST_SHARE)))


THREADS = ThreadPool()
