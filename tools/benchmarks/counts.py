"""What an evaluation imports, shares and sends as the ranks grow. Counts hold on any number of cores."""

from collections import Counter
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.ranks import on_ranks, peak_memory
from benchmarks.report import Entry, table
from benchmarks.timing import STEP, plummer_share, started
from pnbody.backends.threads import THREADS
from pnbody.gravity import tree_forces
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World
from pnbody.tree import essential

HEADER = [
    "Ranks",
    "Imported bodies per owned",
    "Imported cells per rank",
    "Imbalance",
    "Top cells",
    "Top kB",
    "Exchange rounds",
    "Collective calls",
    "Messages per rank",
    "Most messages",
    "Largest peak MB",
]


class CountedCalls:
    """Stands in for a communicator, whose methods are used only for collectives."""

    def __init__(self, comm: Any, tally: Counter[str]) -> None:
        self._comm, self._tally = comm, tally

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._comm, name)
        self._tally["collectives"] += callable(attribute)
        return attribute


class CountingWorld(World):
    def __init__(self, world: World, tally: Counter[str]) -> None:
        comm: Any = CountedCalls(world._comm, tally)
        super().__init__(comm)
        self._tally = tally

    def exchange(self, rows: np.ndarray, sending: np.ndarray, receiving: np.ndarray) -> np.ndarray:
        self._tally["messages"] += int(np.count_nonzero(np.delete(sending, self.rank)))
        return super().exchange(rows, sending, receiving)


def report(count: int, most_ranks: int) -> str:
    on_ranks(1, _tally, 1000)  # compile once, and not on every rank
    rows = [_row(on_ranks(2**power, _tally, count)) for power in range(1, most_ranks.bit_length())]
    caption = (
        f"One force evaluation in a run of a Plummer sphere of {count:,} bodies. Imbalance is the most work "
        "on a rank over the mean. Every rank holds the top of the tree. Messages are the non-empty ones that "
        "a rank sends to others in the all-to-all exchanges of bodies and cells. Memory includes Python's."
    )
    return table(caption, HEADER, rows)


def _row(tallies: list[Counter[str]]) -> list[Entry]:
    each = {name: np.array([tally[name] for tally in tallies]) for name in set().union(*tallies)}
    return [
        len(tallies),
        each["imported bodies"].sum() / each["bodies"].sum(),
        round(each["imported cells"].mean()),
        each["work"].max() / each["work"].mean(),
        int(each["top cells"].max()),
        each["top bytes"].max() / 1e3,
        int(each["dry walks"].max()) - 1,  # the last finds nothing missing
        int(each["collectives"].max()),
        each["messages"].mean(),
        int(each["messages"].max()),
        each["memory"].max() / 1e6,
    ]


def _tally(world: World, count: int) -> Counter[str]:
    """Collective."""
    THREADS.resize(1)
    state = started(Gravity(world, 1.0), plummer_share(world, count))
    state.bodies.position += state.bodies.velocity * STEP
    tally: Counter[str] = Counter()
    build_tree, blocked_pairs = tree_forces.build_tree, essential.blocked_pairs

    def building(world: World, method: Any, domain: Any) -> Any:
        local, top = build_tree(world, method, domain), domain.top
        tally["top cells"] = len(top.cells)
        shared = (top.cells, top.boxes, top.start, top.branches, local.tree.moments[: len(top.cells)])
        tally["top bytes"] = sum(array.nbytes for array in shared)
        return local

    def requesting(*arguments: Any) -> Any:
        tally["dry walks"] += 1
        return blocked_pairs(*arguments)

    with (
        patch.object(tree_forces, "build_tree", building),
        patch.object(essential, "blocked_pairs", requesting),
    ):
        effort = Gravity(CountingWorld(world, tally), 1.0)(state.bodies, state.forces.hints).effort
    tally.update({"imported bodies": effort.imported_bodies, "imported cells": effort.imported_cells})
    tally.update(bodies=effort.bodies, work=round(effort.work), memory=peak_memory())
    return tally
