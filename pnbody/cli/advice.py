"""Warnings and hints on a run, each as a list of lines that is empty if all is well."""

import math

from pnbody.cli.labels import facts
from pnbody.diagnostics import Totals
from pnbody.simulation import Simulation
from pnbody.stepping import levels
from pnbody.units import SYSTEMS

LONG_RUN = 30  # steps, beside which one more force evaluation for some advice costs little
MUCH_FASTER = 3
LARGE_ENERGY_ERROR = 1e-2
LIGHT, RELATIVISTIC = 2.99792458e10, 0.1  # in cm/s, and the share of it at which Newton's law is 1% off
LEAST_VIRIAL, MOST_VIRIAL = 0.03, 10  # the nearest two systems' G differ by a factor of 39


def virial_ratio(totals: Totals) -> float | None:
    """2K / |W|, with K in the frame of the centre of mass."""
    if not totals.potential:
        return None
    momentum = math.hypot(*totals.momentum)
    internal = 2 * totals.kinetic - momentum * (momentum / totals.mass)
    return float(internal / abs(totals.potential)) if internal > 1e-12 * totals.kinetic else 0.0


def on_speeds(simulation: Simulation) -> list[str]:
    """A model is in balance at any mass, so a unit that was left out shows only in its speeds."""
    totals, units = simulation.totals, simulation.units
    speed = math.sqrt(abs(totals.potential) / totals.mass) * units.velocity_cm_per_s / LIGHT
    if not units.length or speed < RELATIVISTIC:
        return []
    mass, length = (label.removeprefix("× ") for label in (units.mass, units.length))
    return [
        f"Warning: gravity this strong moves bodies at {speed:.2g} times the speed of light. "
        f"Check the units: a plain mass is in {mass}, and a plain length in {length}."
    ]


def on_units(simulation: Simulation, virial: float) -> list[str]:
    if virial == 0 or LEAST_VIRIAL <= virial <= MOST_VIRIAL:  # a start from rest is the same in any units
        return []
    G = simulation.units.G
    fitting = [name for name, units in SYSTEMS.items() if 1 / 3 < virial * G / units.G < 3]
    mend = "Check the units of the masses, lengths and velocities, and --units or --G."
    if fitting and simulation.units_assumed:
        mend = f"With --units {fitting[0]} it would be {virial * G / SYSTEMS[fitting[0]].G:.3g}."
    fate = "fly apart" if virial > 1 else "fall together"
    return [
        f"Warning: the virial ratio is {virial:.3g}, and not near 1, so the bodies will {fate}. "
        f"If that is not meant, wrong units are the likely cause. {mend}"
    ]


def on_block(simulation: Simulation, steps: float) -> list[str]:
    """Collective."""
    settings = simulation.settings
    if settings.integrator != "leapfrog" or settings.dt or settings.gravity == "direct" or steps < LONG_RUN:
        return []
    gain = levels.gain_over(simulation.state, simulation.dynamics, simulation.clock)
    advice = (
        f"a few bodies set the step of all, so --integrator block would be about {gain:.0f} times as fast."
    )
    return [facts(hint=advice)] if gain >= MUCH_FASTER else []


def on_energy(simulation: Simulation, error: float) -> list[str]:
    if not error > LARGE_ENERGY_ERROR:
        return []
    settings = simulation.settings
    mends = ["a larger --softening"]
    if settings.integrator != "adaptive":
        mends.insert(
            0, "a smaller --dt" if settings.dt else f"a --dt under {float(simulation.clock.shortest):.2g}"
        )
    if settings.gravity == "tree":
        mends.append("a smaller --tolerance")
    if settings.theta:
        mends.append("a smaller --theta")
    return [f"Warning: the energy error reached {error:.1e}, too large to trust. Try {', or '.join(mends)}."]
