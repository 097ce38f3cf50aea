"""Planetary systems beside REBOUND: `wisdom-holman` against its WHFast and its TRACE."""

import time
from importlib.util import find_spec
from typing import Any

import numpy as np

import pnbody
from benchmarks.codes import rebound_simulation
from benchmarks.report import Entry, table

YEAR, DAY = 1.0, 1 / 365.25
ACCRETING_MASS, ACCRETING_RADIUS = 1e-5, 1.2e-4  # of the whole ring, and of each of 1,000 bodies
SPAN = 1.0  # of each problem's time
Timed = tuple[float, pnbody.System]  # CPU seconds, and the bodies at the end


def disc(count: int, mass: float, inner: float, outer: float, e: float, *planets: tuple) -> pnbody.System:
    """Round a sun, with Rayleigh's distribution of scale `e`. A planet is its mass, its a and its e."""
    rng = np.random.default_rng(1)
    first = np.array([(1, 0, 0), *planets]).T
    own = np.full(count, mass), rng.uniform(inner, outer, count), rng.rayleigh(e, count)
    masses, a, eccentricity = map(np.concatenate, zip(first, own, strict=True))
    angles = np.pad(
        [np.degrees(rng.rayleigh(e / 2, count)), *rng.uniform(0, 360, (3, count))],
        ((0, 0), (len(planets) + 1, 0)),
    )
    names = "inclination", "node", "periapsis_angle", "anomaly"
    return pnbody.System.from_elements(
        masses, a=a, e=eccentricity, units="solar", **dict(zip(names, angles, strict=True))
    )


def ring(count: int) -> pnbody.System:
    """Its bodies have the same density at any count."""
    system = disc(count, ACCRETING_MASS / count, 0.95, 1.05, 0.002)
    system.radius = (np.arange(count + 1) > 0) * ACCRETING_RADIUS * (1000 / count) ** (1 / 3)
    return system


def report(most: int) -> str:
    tables = [_beside_rebound(SPAN)] if find_spec("rebound") else []
    rows: list[list[Entry]] = []
    for count in (most // 10, most):
        simulation = pnbody.Simulation(ring(count), collisions="merge", threads=1)
        seconds = _ours(simulation, YEAR / 2)[0] / (count * simulation.diagnostics["step"])
        rows.append([count, simulation.diagnostics["merges"], 1e6 * seconds])
    header = ["Bodies", "Mergers", "CPU µs per body and step"]
    return "\n".join([*tables, table("An accreting ring for half an orbit, on one core.", header, rows)])


def _beside_rebound(span: float) -> str:
    giants, jupiter = pnbody.Simulation("outer-planets", steps=0).gather(), (9.548e-4, 5.2, 0.048)
    tracers, planetesimals = (disc(1000, mass, 4, 7, 0.05, jupiter) for mass in (0, 1e-9))
    rows: list[list[Entry]] = []
    for name, system, years, method, dt in (
        ("The outer planets, 1e6 yr", giants, 1e6, "whfast", 100 * DAY),
        ("Jupiter and 1,000 tracers, 1,000 yr", tracers, 1000, "trace", YEAR / 4),
        ("Jupiter and 1,000 planetesimals, 50 yr", planetesimals, 50, "trace", YEAR / 4),
        ("An accreting ring of 1,000, 10 yr", ring(1000), 10, "trace", YEAR / 40),
    ):
        duration = span * years
        keys: dict[str, Any] = {"collisions": "merge"} if system.radius.any() else {}
        simulation = pnbody.Simulation(system, integrator="wisdom-holman", threads=1, **keys)
        results = {"pnbody": _ours(simulation, duration), method: _rebound(system, duration, method, dt)}
        for code, (seconds, end) in results.items():
            error = "" if keys else f"{abs(_energy(end) / _energy(system) - 1):.0e}"
            spread = f"{np.sqrt(np.mean(np.square(end.elements().e[1:]))):.3g}"
            rows.append(
                [name, code, seconds, seconds / results[method][0], error, len(system) - len(end), spread]
            )
    header = ["Problem", "Code", "CPU s", "Over REBOUND's", "Energy error", "Mergers", "rms e"]
    return table("Planetary systems on one core, with no output.", header, rows)


def _energy(system: pnbody.System) -> float:
    potential = pnbody.potentials(
        system.position, system.mass, G=system.units.G, softening=0, gravity="direct"
    )
    return float(system.mass @ (np.square(system.velocity).sum(axis=1) + potential) / 2)


def _ours(simulation: pnbody.Simulation, duration: float) -> Timed:
    simulation.advance(duration / 1000)  # which loads the kernels
    began = time.process_time()
    simulation.advance(duration * 0.999)
    return (time.process_time() - began) / 0.999, simulation.gather()


def _rebound(system: pnbody.System, duration: float, method: str, dt: float) -> Timed:
    peer = rebound_simulation(system.position, system.mass)
    peer.set_serialized_particle_data(vxvyvz=system.velocity, r=system.radius)
    peer.G, peer.integrator, peer.dt = system.units.G, method, dt
    if method == "whfast":
        peer.integrator.corrector, peer.integrator.safe_mode = 11, 0
    if not system.mass.all():
        peer.N_active = int(np.count_nonzero(system.mass))
    if system.radius.any():
        peer.collision, peer.collision_resolve = "direct", "merge"
    began = time.process_time()
    peer.integrate(duration)
    seconds, state = time.process_time() - began, np.array([(p.m, *p.xyz, *p.vxyz) for p in peer.particles])
    return seconds, pnbody.System(
        mass=state[:, 0], position=state[:, 1:4], velocity=state[:, 4:], units="solar"
    )
