"""The float64 direct sum against REBOUND's."""

from functools import partial
from importlib.util import find_spec

import numpy as np

import pnbody
from benchmarks import systems
from benchmarks.codes import rebound_accelerations, rebound_evaluate, rebound_simulation
from benchmarks.reference import direct_sum, errors
from benchmarks.report import Entry, table
from benchmarks.timing import SOFTENING, best


def report(count: int) -> str:
    position, mass = systems.plummer(count), np.full(count, 1 / count)
    ours = partial(pnbody.accelerations, position, mass, SOFTENING, gravity="direct", threads=1)
    ours()
    results = {"pnbody": best(ours)}
    if find_spec("rebound"):
        simulation = rebound_simulation(position, mass)
        simulation.softening = SOFTENING
        seconds, _ = best(partial(rebound_evaluate, simulation))
        results["REBOUND"] = seconds, rebound_accelerations(simulation)

    exact, _ = direct_sum(position, mass, SOFTENING)
    rows: list[list[Entry]] = [
        [code, 1e3 * seconds, seconds / results["pnbody"][0], f"{errors(found, exact).max():.0e}"]
        for code, (seconds, found) in results.items()
    ]
    caption = f"The float64 direct sum of {count:,} bodies, on one core."
    return table(caption, ["Code", "CPU ms", "Over pnbody's", "Worst error"], rows)
