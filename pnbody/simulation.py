"""Bodies on their way through time. Every rank takes each step, with the same bits on any rank count."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pnbody import defaults, start
from pnbody.bodies import Bodies
from pnbody.clock import Clock, exact
from pnbody.collisions import Collisions, Ledger
from pnbody.diagnostics import Totals, measure
from pnbody.dynamics import Dynamics, breakdown
from pnbody.errors import InputError
from pnbody.fields import Field
from pnbody.fields.outside import BOOKS, Function, Outside
from pnbody.formats.contents import Contents, Memory
from pnbody.gravity import Effort, Forces, Gravity, Guide, migrate
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import Brake, allowed_change, safe_step
from pnbody.kernels import threaded
from pnbody.parallel.world import World
from pnbody.provenance import provenance
from pnbody.settings import Settings
from pnbody.softening import Survey, derive
from pnbody.stepping import Stepper, choose_integrator, stepper_for
from pnbody.stepping.levels import common_step, set_pace
from pnbody.timings import Timings
from pnbody.units import SYSTEMS

MIGRATE_EVERY = 8  # steps: few bodies leave their domain in so few, and those are routed anyway
NEARLY_UNBOUND = 0.01  # an |E| under this share of K + |W| is too small to measure errors against


class Simulation:
    """Bodies under their own gravity. Making one and all its methods are collective."""

    def __init__(
        self,
        world: World,
        contents: Contents,
        settings: Settings,
        memory: Memory | None = None,
        fields: Sequence[Field | Function] = (),
    ) -> None:
        """Take over the bodies. Derive what `settings` leaves out, or go on from a run's `memory`."""
        self.world, self.components, self.timings = world, contents.components, Timings()
        self.threads = settings.threads or world.on_this_host().threads
        threaded.TEAM.resize(self.threads)
        self.units = start.units(settings, contents)
        settings = replace(settings, kernel=settings.kernel or contents.kernel or "plummer")
        counts = world.sum([len(contents.bodies), np.count_nonzero(contents.bodies.mass)]).tolist()
        self.gravity = Gravity.of(world, self.units.G, settings, *counts)
        self.settings = replace(settings, gravity=self.gravity.method, theta=self.gravity.theta)
        self.outside = Outside(world, fields, self.units) if fields else None
        self.books = self.outside.books if self.outside else np.zeros(len(BOOKS))  # outlast the fields
        self.dynamics = Dynamics(self.gravity, self.outside)
        self.collisions = Collisions.of(self.settings, self.dynamics)
        self.survey = Survey(self.units.G, self.gravity.kernel, contents.components, contents.drawn)
        self.derives_softening = False
        self.softenings: list[tuple[str, float]] = []  # by part, if they were derived and differ
        if memory:
            self._recall(contents.bodies, memory)
        else:
            self._begin(contents)
        self.end = None if self.settings.t_end is None else exact(self.settings.t_end)

    def _begin(self, contents: Contents) -> None:
        world, settings, bodies = self.world, self.settings, contents.bodies
        self.units_assumed = not (contents.units_declared or settings.units or settings.G)
        if not settings.G and self.units in SYSTEMS.values():
            settings = replace(settings, units=self.units.name)
        if settings.softening is not None:
            start.soften(world, bodies, settings.softening)
        elif not contents.has_softening:
            bodies.softening, self.softenings, common = derive(world, bodies, settings, self.survey)
            settings, self.derives_softening = replace(settings, softening=common), True
        settings = replace(settings, integrator=choose_integrator(world, bodies, settings))

        self.state = State(*migrate(bodies, self.gravity(bodies, None)))
        self.totals = self.first_totals = self._measured(contents.time)
        self._choose_frame()
        if self.outside:
            self.state.forces.acceleration += self.outside.acceleration
        self.settings = settings
        first_step = self._fresh_step(contents.time)
        if self.outside:
            self.outside.refuse_infinite(self.state.bodies)
        if not (math.isfinite(self.totals.energy) and first_step > 0):
            raise InputError("The bodies' energy or forces overflow. Check G, masses, speeds and softenings.")

        dynamical = defaults.dynamical_time(world, self.state, self.outside)
        self.settings = defaults.schedule(settings, contents.time, dynamical, first_step)
        self.clock = defaults.clock(self.settings, contents.time, dynamical)
        if not settings.dt and settings.integrator != "adaptive":
            self.clock.follow(first_step)
        self.stepper = self._new_stepper()
        self.stepper.adopt(self.state)
        if self.collisions:
            self.collisions.check(self.state, self.stepper, self.clock)
        self.snapshots = self.rows = 0  # written so far
        self.worst_error = 0.0

    def _fresh_step(self, time: float) -> float:
        """The longest safe step, from forces that have just been found and with no step before it."""
        if self.settings.integrator != "block":
            return safe_step(self.state, self.dynamics, self._energy_for_steps)
        set_pace(self.world, self.state, self.dynamics, time)
        return common_step(self.world, self.state)

    def _new_stepper(self) -> Stepper:
        brake = Brake(self._energy_for_steps, self.gravity.error)
        kind = stepper_for(self.settings, self.first_totals.bodies, bool(self.outside))
        return kind(self.settings, self.dynamics, brake, self.collisions)

    def memory(self) -> Memory:
        """All that `_recall` needs. Nothing in it depends on the rank count."""
        forces, stepper = self.state.forces, self.stepper.memory()
        values = {
            "clock": self.clock.remembered(),
            "first_totals": self.first_totals.remembered(),
            "stepper": stepper.values,
            "snapshots": self.snapshots,
            "rows": self.rows,
            "worst_error": self.worst_error,
            "provenance": provenance(),
        }
        if self.collisions:
            values["collisions"] = self.collisions.ledger._asdict()
        if self.outside:
            values["fields"] = self.outside.books.tolist()
        columns = {"acceleration": forces.acceleration, "potential": forces.potential} | stepper.columns
        columns |= {"strength": forces.guide.strength} if forces.guide else {}
        return Memory(values, columns | ({} if forces.pace is None else {"pace": forces.pace}))

    def _recall(self, bodies: Bodies, memory: Memory) -> None:
        values, columns = memory
        guide = (
            Guide(columns["strength"], np.zeros(len(bodies), np.float32)) if "strength" in columns else None
        )
        forces = Forces(
            columns["acceleration"], columns["potential"], 0.0, Effort(), guide, pace=columns.get("pace")
        )
        self.state, self.units_assumed = State(bodies, forces), False
        begun, now, dt = (float(Fraction(values["clock"][name])) for name in ("start", "now", "dt"))
        self.totals, self.first_totals = self._measured(now), Totals.recalled(values["first_totals"])
        self._choose_frame()
        self.settings = defaults.schedule(
            self.settings, begun, defaults.dynamical_time(self.world, self.state, self.outside), dt
        )
        every = self.settings.snapshot_every
        self.clock = Clock.recalled(values["clock"], exact(every) if every else None)
        self.stepper = self._new_stepper()
        self.stepper.recall(self.state, Memory(values["stepper"], columns))
        self.snapshots, self.rows = values["snapshots"], values["rows"]
        self.worst_error = values["worst_error"]
        if self.outside:
            self.outside.books[:] = values["fields"]
        if self.collisions:
            self.collisions.ledger = Ledger(**values["collisions"])
            if self.gravity.method != "direct":  # the search for neighbours wants the bodies in their domains
                forces.route = self.gravity(bodies, guide).route
                migrate(bodies, forces)

    def side_step(self, time: Fraction) -> State:
        """The state at a time inside the next step. It is a copy, so asking does not change the run."""
        with self.timings.phase("snapshot"):
            state, self.dynamics.time = self.state, float(self.clock.now)
            if self.collisions and not self.stepper.settles_collisions:
                state = self.collisions.preview(state, self.stepper.coming_step(self.clock, self.end))
            return self.stepper.side_step(state, self.clock, float(time - self.clock.now))

    def advance(self, duration: float) -> None:
        """Go on for this long, whatever the end in the settings, and write nothing."""
        self.advance_to(self.clock.now + exact(duration))

    def advance_to(self, end: Fraction) -> None:
        while self.clock.now < end:
            self.step_towards(end, self.stepper.longest_stride)

    @property
    def progress(self) -> Fraction:
        """The part of the run that is done."""
        if self.end is None:
            done, whole = Fraction(self.clock.steps), Fraction(self.settings.steps or 0)
        else:
            done, whole = self.clock.now - self.clock.start, self.end - self.clock.start
        return done / whole if whole else Fraction(1)

    @property
    def is_nearly_unbound(self) -> bool:
        first = self._first_at_rest
        return abs(first.energy) < NEARLY_UNBOUND * first.gross_energy

    @property
    def energy_error(self) -> float:
        return float(self._unexplained_energy / self.energy_scale)

    @property
    def _unexplained_energy(self) -> float:
        """Its change since the start, less the work of collisions and fields, in the frame of `_drift`."""
        totals, first = self.totals, self.first_totals
        change = totals.energy - first.energy + (self.ledger.energy - self.work)
        return change - math.fsum(self._drift * (totals.momentum - first.momentum - self.books[1:4]))

    def _choose_frame(self) -> None:
        """Errors are measured about the centre of mass, since a bulk motion would hide them.

        Outside fields have a frame of their own. There the bulk motion counts as far as they can cause it.
        """
        first, outside = self.first_totals, self.outside
        self._drift = np.zeros(3) if outside else first.drift
        orbital = math.inf if outside and outside.has_functions else abs(first.field)
        self._first_at_rest = replace(first, kinetic=min(first.kinetic, first.internal_kinetic + orbital))

    @property
    def work(self) -> float:
        """What outside fields have given the bodies, besides their potential."""
        return float(self.books[0])

    @property
    def ledger(self) -> Ledger:
        """What collisions have taken from the bodies."""
        return self.collisions.ledger if self.collisions else Ledger()

    @property
    def angular_momentum_change(self) -> np.ndarray:
        """Since the start, and not explained by collisions or outside fields."""
        change, ledger = self.totals.angular_momentum - self.first_totals.angular_momentum, self.ledger
        return change + np.array([ledger.lx, ledger.ly, ledger.lz]) - self.books[-3:]

    @property
    def energy_scale(self) -> float:
        """What errors of energy are measured against."""
        first = self._first_at_rest
        return (first.gross_energy if self.is_nearly_unbound else abs(first.energy)) or 1

    @property
    def _energy_for_steps(self) -> float:
        """No more than in equilibrium, or a far body's motion would lengthen the steps of all the others."""
        binding = (abs(self.first_totals.potential) + abs(self.first_totals.field)) / 2
        is_known = binding and not (self.outside and self.outside.has_functions)
        return float(min(self.energy_scale, binding) if is_known else self.energy_scale)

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
            **(self.ledger.columns if self.collisions else {}),
            **(self.outside.columns if self.outside else {}),
        }

    def step_towards(self, end: Fraction | None, most: int) -> None:
        """Take from 1 to `most` steps, and none past the end."""
        before, began = self._unexplained_energy, self.clock.now
        self.dynamics.time = float(began)
        threaded.TEAM.resize(self.threads)  # another caller in this process may have had its own count
        self.stepper.prepare(self.state, self.clock, end)
        if self.collisions:
            end, most = self.collisions.before_step(self.state, self.stepper, self.clock, end), 1
        self.stepper.advance(self.state, self.clock, end, most)
        with self.timings.phase("diagnostics"):
            unbooked = 0 if self.stepper.books_fields else self.clock.now - began
            self.totals = self._measured(float(self.clock.now), float(unbooked))
        if not math.isfinite(self.totals.energy + self.totals.angular_momentum.sum()):
            raise breakdown(began, "the energy is no longer finite")
        self.worst_error = max(self.worst_error, abs(self.energy_error))
        allowed = allowed_change(self.stepper.brake, self.energy_error, self.totals.potential)
        self.stepper.follow(self.state, self.clock, self._unexplained_energy - before, allowed)
        if self.clock.steps % MIGRATE_EVERY == 0:
            with self.timings.phase("migrate"):
                migrate(self.state.bodies, self.state.forces)

    def change_fields(self, fields: Sequence[Field | Function]) -> None:
        """Replace the outside fields between two steps. A jump in potential energy is booked as work."""
        state, time, old, before = self.state, float(self.clock.now), self.stepper, self.totals
        if self.outside:
            state.forces.acceleration -= self.outside.at(state.position, time).acceleration
        self.outside = self.dynamics.outside = Outside(self.world, fields, self.units) if fields else None
        self.totals = self._measured(time)
        self.books[0] += self.totals.field - before.field
        if self.outside:
            self.outside.books = self.books
            state.forces.acceleration += self.outside.acceleration
        safe = self._fresh_step(time)
        if not self.settings.dt and self.settings.integrator != "adaptive":
            self.clock.follow(min(safe, float(self.clock.dt)))
        self.stepper = self._new_stepper()
        self.stepper.evaluations, self.stepper.braking = old.evaluations, old.braking
        self.stepper.adopt(state)

    def _measured(self, time: float, dt: float = 0.0) -> Totals:
        totals = measure(self.world, self.state.bodies, self.state.forces)
        if self.outside:
            self.outside.follow(self.state.bodies, time, dt)
            return replace(totals, field=self.outside.energy)
        return totals
