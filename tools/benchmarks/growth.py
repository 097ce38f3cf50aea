"""How time and memory grow with the count of bodies, each from a real `pnbody run` in a fresh process."""

import csv
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.ranks import on_ranks, peak_memory
from benchmarks.report import Entry, table
from benchmarks.timing import SOFTENING
from pnbody.cli import commands
from pnbody.gravity.forces import Forces
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World
from pnbody.simulation.simulation import MIGRATE_EVERY

RANKS = 8


class Cost(NamedTuple):
    evaluation: float  # the median, in CPU seconds
    step_over_evaluation: float
    memory: int


def report(largest: int) -> str:
    counts = [largest // part for part in (1000, 100, 10, 1) if largest // part >= 1000 or part == 1]
    _costs(1, 1000, 1)  # compiling takes memory too
    rows: list[list[Entry]] = []
    for count in counts:
        (cost,) = _costs(1, count, MIGRATE_EVERY if count <= 10**6 else 3)
        per_body = 1e6 * cost.evaluation / count
        rows.append([count, per_body, cost.step_over_evaluation, cost.memory / 1e6, cost.memory / count])
    shared = max(each.memory for each in _costs(RANKS, largest, 2))
    caption = (
        "`pnbody run plummer` on one core, in CPU time. A step includes its diagnostics but no snapshot. "
        "Memory is the peak of the whole process, with Python and the snapshots."
    )
    header = ["Bodies", "Force evaluation, µs per body", "Step over evaluation", "Peak MB", "Bytes per body"]
    return table(caption, header, rows) + (
        f"\nWith {largest:,} bodies, the largest of {RANKS} ranks peaks at {shared / 1e6:,.0f} MB, "
        f"which is {shared / cost.memory:.2f} of one rank's peak.\n"
    )


def _costs(ranks: int, count: int, steps: int) -> list[Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return on_ranks(ranks, _run, count, steps, Path(folder))


def _run(world: World, count: int, steps: int, folder: Path) -> Cost:
    """Snapshots fall only at the start and the end. Collective."""
    evaluate, evaluations = Gravity.__call__, []

    def timed(*arguments: Any) -> Forces:
        began = time.process_time()
        forces = evaluate(*arguments)
        evaluations.append(time.process_time() - began)
        return forces

    line = f"run plummer --bodies {count} --steps {steps} --softening {SOFTENING} --gravity tree --threads 1"
    # The run's own timings are then in CPU time too.
    with patch("time.perf_counter", time.process_time), patch.object(Gravity, "__call__", timed):
        commands.main(
            [*line.split(), "--snapshot-every", "1000", "--out", str(folder)], standalone_mode=False
        )
    with (folder / "timings.csv").open() as file:
        rows = list(csv.DictReader(file))[-steps:]
    stepping = sum(float(row["total_seconds"]) - float(row["snapshot_seconds"]) for row in rows)
    return Cost(median(evaluations[-steps:]), stepping / sum(evaluations[-steps:]), peak_memory())
