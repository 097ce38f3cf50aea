"""Individual steps against the shared one, in a cusp round a black hole."""

import csv
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.ranks import BIN
from benchmarks.report import Entry, table

DURATION = 0.25  # in which the innermost stars go round the black hole tens of times


class Result(NamedTuple):
    steps: int
    seconds: float  # of wall time, in the steps
    energy_error: float


def report(count: int) -> str:
    cases = [("leapfrog", 1), ("block", 1), ("block", 2)]
    results = [_run(count, *case) for case in cases]
    rows: list[list[Entry]] = [
        [
            name,
            ranks,
            result.steps,
            result.seconds,
            results[0].seconds / result.seconds,
            f"{result.energy_error:.1e}",
        ]
        for (name, ranks), result in zip(cases, results, strict=True)
    ]
    caption = (
        f"A Hernquist sphere of {count:,} bodies with a black hole of 1e-3 and ε = 1e-3, to t = {DURATION}."
    )
    return table(
        caption,
        ["Integrator", "Ranks", "Common steps", "Wall seconds", "Speed-up", "Largest energy error"],
        rows,
    )


def _run(count: int, integrator: str, ranks: int) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = f"--bodies {count} --integrator {integrator} --t-end {DURATION} --snapshot-every {DURATION}"
        line = [
            str(BIN / "mpirun"),
            "-n",
            str(ranks),
            str(BIN / "pnbody"),
            "run",
            "black-hole",
            "--out=run",
            "--threads=1",
        ]
        subprocess.run([*line, *options.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        errors, seconds = (
            [float(row[column]) for row in csv.DictReader((folder / "run" / file).read_text().splitlines())]
            for file, column in (("diagnostics.csv", "energy_error"), ("timings.csv", "total_seconds"))
        )
    return Result(len(errors) - 1, sum(seconds[1:]), max(map(abs, errors)))
