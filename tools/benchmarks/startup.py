"""How long a user waits before anything happens, in wall time."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.ranks import BIN
from benchmarks.report import Entry, table
from benchmarks.timing import best


def report(count: int, compile_afresh: bool = True) -> str:
    rows: list[list[Entry]] = [["`pnbody --help`", best(partial(_pnbody, "--help"), time.perf_counter)[0]]]
    with tempfile.TemporaryDirectory() as folder:
        line = f"run plummer --bodies {count} --steps 0 --threads 1 --overwrite --out".split()
        run = partial(_pnbody, *line, str(Path(folder, "run")))
        run()
        rows.append(["That run, with the kernels cached", best(run, time.perf_counter, patience=5)[0]])
        if compile_afresh:
            first = partial(run, PNBODY_CACHE=str(Path(folder, "cache")))
            rows.append(["That run, compiling first", best(first, time.perf_counter, patience=0)[0]])
    caption = (
        f"Starting up. `pnbody run plummer --bodies {count} --steps 0` does all that comes before the first "
        "step, with the first forces and snapshot, and exits."
    )
    return table(caption, ["Command", "Wall seconds"], rows)


def _pnbody(*arguments: str, **environment: str) -> None:
    command = [str(BIN / "pnbody"), *arguments]
    subprocess.run(command, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)
