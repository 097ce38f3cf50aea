"""A few bodies beside REBOUND: `adaptive` against its IAS15, and leapfrog against its leapfrog."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks import systems
from benchmarks.codes import rebound_simulation
from benchmarks.report import Entry, ratio, table
from benchmarks.timing import simulation
from pnbody.core.bodies import Bodies

EIGHT_PERIOD = 6.32591398292621
ESCAPER_AT_70 = (6.933464, 20.261804, 0)  # in quadruple precision
DT, SOFTENING = 1e-3, 0.1
TRIES = 5  # of which the fastest counts


def figure_eight() -> Bodies:
    r = np.array([0.97000435669734, -0.24308753153583, 0])
    v = np.array([-0.93240737144104, -0.86473146092102, 0])
    return Bodies.of([r, -r, 0 * r], velocity=[-v / 2, -v / 2, v], mass=1.0)


def pythagorean() -> Bodies:
    return Bodies.of([[1, 3, 0], [-2, -1, 0], [1, -1, 0]], mass=[3, 4, 5])


def report() -> str:
    accurate: list[list[Entry]] = []
    for name, bodies, end in (
        ("Figure-eight, 100 periods", figure_eight(), 100 * EIGHT_PERIOD),
        ("Pythagorean problem, to t = 70", pythagorean(), 70.0),
    ):
        results = {"pnbody": _ours(bodies, end)}
        if find_spec("rebound"):
            results["IAS15"] = _rebound(bodies, end)
        for code, (seconds, error, first) in results.items():
            miss = f"{np.linalg.norm(first - ESCAPER_AT_70):.0e}" if end == 70 else ""
            accurate.append([name, code, 1e3 * seconds, seconds / results["pnbody"][0], f"{error:.0e}", miss])

    steps: list[list[Entry]] = []
    for bodies, count in ((figure_eight(), 10**6), (Bodies.of(systems.plummer(160), mass=1 / 160), 2000)):
        ours = _ours(bodies, count * DT, dt=DT, softening=SOFTENING)[0] / count
        theirs = _rebound(bodies, count * DT, DT)[0] / count if find_spec("rebound") else 0
        steps.append([len(bodies), 1e6 * ours, 1e6 * theirs or None, ratio(theirs, ours)])
    header = ["Problem", "Code", "CPU ms", "Over pnbody's", "Energy error", "Mass 3 is off by"]
    return "\n".join(
        [
            table("Integration to round-off, on one core, with no output.", header, accurate),
            table("A leapfrog step, in CPU µs.", ["Bodies", "pnbody", "REBOUND", "Over pnbody's"], steps),
        ]
    )


def _ours(bodies: Bodies, end: float, **settings: Any) -> tuple[float, float, np.ndarray]:
    seconds, done = _best(
        lambda: simulation(bodies, t_end=end, snapshot_every=end, **settings), lambda it: it.advance(end)
    )
    return seconds, abs(done.energy_error), done.state.position[0]


def _rebound(bodies: Bodies, end: float, dt: float | None = None) -> tuple[float, float, np.ndarray]:
    def make() -> Any:
        peer = rebound_simulation(bodies.position, bodies.mass)
        peer.set_serialized_particle_data(vxvyvz=bodies.velocity)
        peer.integrator = "leapfrog" if dt else "ias15"
        if dt:
            peer.dt, peer.softening = dt, SOFTENING
        elif not bodies.position[-1].any():  # its default rule stalls where a body starts with no pull
            peer.integrator.adaptive_mode = "global"
        return peer

    seconds, done = _best(make, lambda peer: peer.steps(round(end / dt)) if dt else peer.integrate(end))
    return seconds, abs(done.energy() / make().energy() - 1), np.array(done.particles[0].xyz)


def _best(make: Callable[[], Any], advance: Callable[[Any], None]) -> tuple[float, Any]:
    seconds = []
    for _ in range(TRIES):
        made, began = make(), time.process_time()
        advance(made)
        seconds.append(time.process_time() - began)
    return min(seconds), made
