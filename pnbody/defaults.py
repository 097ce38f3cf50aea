"""The end and the snapshots that a user left out, derived from the bodies.

They rest on medians, which neither an escaper nor the rank count moves. They are rounded to two
digits, so that they read well and come back unchanged from a run file.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pnbody.clock import Clock, exact
from pnbody.errors import InputError
from pnbody.fields.outside import Outside
from pnbody.integrators.state import State
from pnbody.parallel.reductions import quantile
from pnbody.parallel.world import World
from pnbody.settings import Settings

FEW_BODIES = 100  # so few are real bodies, not samples of a smooth system, and are not softened
DYNAMICAL_TIMES = 10  # in a run: enough for a system to relax
STEPS_PER_DYNAMICAL_TIME = 16  # at the least: 100 round a circular orbit
SNAPSHOTS = 50  # in a run: a short movie
FEWEST_STEPS_PER_SNAPSHOT = 4  # so that a short run does not spend its time writing
MOST_SNAPSHOTS = 10**6  # more is a slip of the keyboard
MOST_STEPS = 10**15  # which take over a year, even for three bodies


def rounded(value: float) -> float:
    return float(f"{value:.2g}")


def dynamical_time(world: World, state: State, outside: Outside | None = None) -> float:
    """sqrt(r / |a|), with both typical of the bodies; infinite where no force acts. Collective."""
    distance = _median_radius(world, state.bodies.position)
    acceleration = _typical_length(
        world, state.acceleration - outside.acceleration if outside else state.acceleration
    )
    own = math.sqrt(distance / acceleration) if distance and acceleration else math.inf
    return min(own, outside.time_scale) if outside else own


def _median_radius(world: World, position: np.ndarray) -> float:
    """About the median position. Quantiles are coarse, so a far-off centre takes several moves to reach."""
    while True:
        move = [_median(world, np.maximum(x, 0)) - _median(world, np.maximum(-x, 0)) for x in position.T]
        position = position - move
        radius = _typical_length(world, position)
        if math.hypot(*move) <= radius:
            return radius


def _median(world: World, values: np.ndarray) -> float:
    return quantile(world, values, 0.5)


def _typical_length(world: World, vectors: np.ndarray) -> float:
    """The median of the lengths that are not 0. Of two, the larger: a planet's and not its sun's."""
    lengths = np.linalg.norm(vectors, axis=1)
    lengths = lengths[lengths > 0]
    count = world.sum(len(lengths))
    if count <= 2:
        return float(world.maximum(lengths.max(initial=0)))
    return _median(world, lengths)


def schedule(settings: Settings, start: float, dynamical: float, safe_step: float) -> Settings:
    """The settings with an end and a time between snapshots."""
    if settings.t_end is None and settings.steps is None:
        duration = rounded(DYNAMICAL_TIMES * dynamical) if dynamical < math.inf else 1
        end = float(exact(start) + exact(duration))
        if end == start:
            raise InputError(
                f"The bodies start at t = {start:g}, where float64 cannot tell a run of {duration:g} from "
                "none. Set the file's time to 0, or give --steps."
            )
        settings = replace(settings, t_end=end)
    if settings.t_end is not None:
        if settings.t_end < start:
            raise InputError(
                f"t_end is {settings.t_end}, but the bodies start at t = {start}. "
                "It is the time at which to stop, not a duration."
            )
        duration = settings.t_end - start
    elif settings.dt and settings.steps is not None:
        duration = settings.steps * settings.dt
    else:
        return settings  # nobody knows how long these steps will last, so their snapshots go by count
    if not math.isfinite(duration):
        raise InputError("The run would last longer than a number can say. Choose an earlier end.")

    if duration > MOST_STEPS * (longest := settings.dt or dynamical / STEPS_PER_DYNAMICAL_TIME):
        raise InputError(
            f"A time of {duration:g} in steps of {longest:.2g} makes over {MOST_STEPS:.0e} steps, which "
            f"would never end. Choose an earlier end{', or a longer --dt' * bool(settings.dt)}."
        )

    if settings.snapshot_every is None:
        step = min(safe_step, dynamical / STEPS_PER_DYNAMICAL_TIME)
        return replace(settings, snapshot_every=_interval(duration, settings.dt, step))
    if duration / settings.snapshot_every > MOST_SNAPSHOTS:
        raise InputError(
            f"A snapshot every {settings.snapshot_every:g} for a time of {duration:g} makes over "
            f"{MOST_SNAPSHOTS:,} files. Raise --snapshot-every."
        )
    return settings


def _interval(duration: float, dt: float | None, first_step: float) -> float:
    if dt:
        steps = max(FEWEST_STEPS_PER_SNAPSHOT, round(exact(rounded(duration / SNAPSHOTS)) / exact(dt)))
        in_all = math.ceil(exact(duration) / exact(dt))
        return float(min(steps, in_all or 1) * exact(dt))
    shortest = FEWEST_STEPS_PER_SNAPSHOT * first_step if first_step < math.inf else 0
    return rounded(max(duration / SNAPSHOTS, shortest)) or 1.0


def steps_per_snapshot(steps: int) -> int:
    """For a run whose snapshots go by count."""
    return max(FEWEST_STEPS_PER_SNAPSHOT, round(steps / SNAPSHOTS))


def clock(settings: Settings, start: float, dynamical: float) -> Clock:
    """A clock whose longest step is the fixed one, or else divides the time between snapshots."""
    interval = exact(settings.snapshot_every) if settings.snapshot_every else None
    ceiling = dynamical / STEPS_PER_DYNAMICAL_TIME
    if settings.dt:
        longest = exact(settings.dt)
    elif interval:
        longest = interval
        while longest > ceiling:
            longest /= 2
    else:
        longest = exact(rounded(ceiling)) if ceiling < math.inf else Fraction(1)
    return Clock(exact(start), longest, interval)
