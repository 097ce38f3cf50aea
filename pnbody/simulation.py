"""The one loop. Every rank runs it in step, and all but the timings is the same on any rank count."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pnbody import defaults, start
from pnbody.bodies import Bodies
from pnbody.clock import exact
from pnbody.diagnostics import measure
from pnbody.errors import InputError, RunError
from pnbody.formats import Contents
from pnbody.formats.snapshot import write_snapshot
from pnbody.gravity import Forces, Gravity, Guide, choose_method, migrate
from pnbody.integrators.leapfrog import leapfrog
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import EnergyBrake, safe_step
from pnbody.kernels import threaded
from pnbody.parallel.world import World
from pnbody.run_folder import RunFolder
from pnbody.settings import Settings
from pnbody.timings import Timings
from pnbody.units import SYSTEMS

MIGRATE_EVERY = 8  # steps: few bodies leave their domain in so few, and those are routed anyway
NEARLY_UNBOUND = 0.01  # an |E| under this share of K + |W| is too small to measure errors against


class Simulation:
    """Bodies under their own gravity. Making one and all its methods are collective."""

    def __init__(self, world: World, contents: Contents, settings: Settings) -> None:
        """Take over the bodies, and derive what `settings` leaves out."""
        self.world, self.components, bodies = world, contents.components, contents.bodies
        threaded.TEAM.resize(settings.threads or world.on_this_host().threads)
        self.units = start.units(settings, contents)
        self.units_assumed = not (contents.units_declared or settings.units or settings.G)
        if not settings.G and self.units in SYSTEMS.values():
            settings = replace(settings, units=self.units.name)
        if settings.softening is not None:
            start.soften(world, bodies, settings.softening)

        method = choose_method(settings.gravity, int(world.sum(len(bodies))))
        settings = replace(settings, gravity=method)
        self.gravity = Gravity(world, G=self.units.G, method=settings.gravity, tolerance=settings.tolerance)
        if settings.softening is None and not contents.has_softening:
            bodies.softening[:] = length = defaults.softening(world, bodies, settings.tolerance)
            settings = replace(settings, softening=length)

        self._timings = Timings()
        self.state = State(*migrate(bodies, self.gravity(bodies, None)))
        self.totals = self.first_totals = measure(world, self.state.bodies, self.state.forces)
        first_step = safe_step(world, self.state)
        if not (math.isfinite(self.totals.energy) and first_step > 0):
            raise InputError("The bodies' energy or forces overflow. Check G, masses, speeds and softenings.")

        dynamical = defaults.dynamical_time(world, self.state)
        self.settings = defaults.schedule(settings, contents.time, dynamical, first_step)
        self.clock = defaults.clock(self.settings, contents.time, dynamical)
        self._end = None if self.settings.t_end is None else exact(self.settings.t_end)
        if not settings.dt:
            self.clock.follow(first_step)
        self._brake = EnergyBrake(self._energy_scale, settings.tolerance if method == "tree" else 0.0)
        self.snapshots = 0  # written so far

    def run(self, folder: RunFolder, watch: Callable[[], None] = lambda: None) -> None:
        """Run to the end, and write it all. `watch` is called after each step, and may raise `RunError`."""
        self._record(folder, watch)
        while self.progress < 1:
            time = self.clock.next_time(self._end)
            for between in self.clock.snapshots_before(time):
                self._write_side_step(folder, between)
            self._step_to(time)
            self._record(folder, watch)

    def advance(self, duration: float) -> None:
        """Go on for this long, whatever the end in the settings, and write nothing."""
        end = self.clock.now + exact(duration)
        while self.clock.now < end:
            self._step_to(self.clock.next_time(end))

    @property
    def progress(self) -> Fraction:
        """The part of the run that is done."""
        if self._end is None:
            done, whole = Fraction(self.clock.steps), Fraction(self.settings.steps or 0)
        else:
            done, whole = self.clock.now - self.clock.start, self._end - self.clock.start
        return done / whole if whole else Fraction(1)

    @property
    def is_nearly_unbound(self) -> bool:
        first = self.first_totals
        return abs(first.energy) < NEARLY_UNBOUND * (first.kinetic + abs(first.potential))

    @property
    def energy_error(self) -> float:
        return float((self.totals.energy - self.first_totals.energy) / self._energy_scale)

    @property
    def _energy_scale(self) -> float:
        first = self.first_totals
        return (first.kinetic + abs(first.potential) if self.is_nearly_unbound else abs(first.energy)) or 1

    @property
    def diagnostics(self) -> dict[str, float]:
        """The present row of diagnostics.csv."""
        totals = self.totals
        return {
            "step": self.clock.steps,
            "time": float(self.clock.now),
            "bodies": int(totals.bodies),
            "kinetic": float(totals.kinetic),
            "potential": float(totals.potential),
            "energy": float(totals.energy),
            "energy_error": self.energy_error,
            **dict(zip(("px", "py", "pz"), map(float, totals.momentum), strict=True)),
            **dict(zip(("lx", "ly", "lz"), map(float, totals.angular_momentum), strict=True)),
        }

    def _step_to(self, time: Fraction) -> None:
        before = self.totals
        leapfrog(self.state, float(time - self.clock.now), self._forces)
        with self._timings.phase("diagnostics"):
            self.totals = measure(self.world, self.state.bodies, self.state.forces)
        if not math.isfinite(self.totals.energy):
            raise self._breakdown("the energy is no longer finite")
        self.clock.tick(time)
        if self.clock.steps % MIGRATE_EVERY == 0:
            with self._timings.phase("migrate"):
                migrate(self.state.bodies, self.state.forces)
        if not self.settings.dt:
            safe = safe_step(self.world, self.state)
            self.clock.follow(self._brake.limit(safe, float(self.clock.dt), before, self.totals))

    def _forces(self, bodies: Bodies, guide: Guide | None) -> Forces:
        if self.world.sum(not np.isfinite(bodies.position).all()):
            raise self._breakdown("positions are no longer finite")
        try:
            return self.gravity(bodies, guide)
        except InputError as error:
            raise RunError(f"In the step from t = {float(self.clock.now):.9g}: {error}") from error

    def _breakdown(self, cause: str) -> RunError:
        return RunError(
            f"In the step from t = {float(self.clock.now):.9g}, {cause}. "
            "Try a smaller --dt or a larger --softening."
        )

    def _record(self, folder: RunFolder, watch: Callable[[], None]) -> None:
        if self._is_snapshot_due():
            with self._timings.phase("snapshot"):
                self._write(folder, self.state, self.clock.now)
        timings = {"step": self.clock.steps} | self._timings.row(self.world, self.state.forces.effort)
        with self.world.together():
            if self.world.is_root:
                folder.append("diagnostics.csv", self.diagnostics)
                folder.append("timings.csv", timings)
            watch()

    def _is_snapshot_due(self) -> bool:
        if self.progress == 1:
            return True
        if self.clock.interval:
            return self.clock.is_at_snapshot()
        return self.clock.steps % defaults.steps_per_snapshot(self.settings.steps or 0) == 0

    def _write_side_step(self, folder: RunFolder, time: Fraction) -> None:
        """Reach a snapshot's time with a copy, so that asking for snapshots does not change the run."""
        with self._timings.phase("snapshot"):
            copy = self.state.copy()
            leapfrog(copy, float(time - self.clock.now), self._forces)
            self._write(folder, copy, time)

    def _write(self, folder: RunFolder, state: State, time: Fraction) -> None:
        write_snapshot(
            self.world,
            folder.snapshot(self.snapshots),
            state.bodies,
            state.forces.acceleration,
            state.forces.potential,
            time=float(time),
            step=self.clock.steps,
            units=self.units,
            components=self.components,
        )
        self.snapshots += 1
