"""Three stars: the nudged figure-eight, and the challenge to launch them into as lasting an orbit."""

import math
import time
from dataclasses import replace

import numpy as np

from pnbody.analysis.chaos.ensemble import Ensemble
from pnbody.analysis.chaos.lyapunov import ShadowedOrbit
from pnbody.analysis.chaos.orbit import SmallSystem
from pnbody.analysis.diagnostics import Totals, measure
from pnbody.config import run_file
from pnbody.config.settings import Settings
from pnbody.core.bodies import Bodies
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World
from pnbody.simulation import start
from pnbody.simulation.start import kicks
from pnbody_lab.commands import Challenge, Eight
from pnbody_lab.downloads import Moment
from pnbody_lab.mode import Mode
from pnbody_lab.protocol import Frame

PACE = 0.3  # figure-eight periods in a second
SLICE = 0.002  # periods between the points of a trail, at the usual speed
MOST_SLICES = 32  # in a frame


class ThreeBodies(Mode):
    def __init__(self, chosen: Eight | Challenge) -> None:
        self.world, run = World.alone(), run_file.find("figure-eight")
        self.contents = start.contents(self.world, start.completed(self.world, run))
        self.period, bodies = run.settings.t_end or math.nan, self.contents.bodies
        if isinstance(chosen, Challenge):
            self.name, self.playing = "challenge", False
            bodies.velocity[:, :2] = chosen.velocities
        else:
            self.name = "eight"
            kicks.nudge(self.world, bodies, chosen.nudge)
        self.system = SmallSystem.of(bodies, self.contents.units.G)
        self.orbit = ShadowedOrbit(self.system)
        self.ensemble = Ensemble(self.system, range(1, chosen.copies + 1), chosen.spread)
        self._first = self._totals()
        self._path: list[np.ndarray] = []

    def advance(self, seconds: float, deadline: float) -> bool:
        periods = seconds * PACE
        slices = min(math.ceil(periods / SLICE), MOST_SLICES)
        for _ in range(slices):
            self._go_on(periods / slices * self.period)
            if not self.playing or time.perf_counter() >= deadline:
                break
        return True

    def step(self) -> None:
        self._go_on(SLICE * self.period)

    def _go_on(self, duration: float) -> None:
        had_escape = self.orbit.escape
        self.orbit.advance(duration)
        if self.ensemble.copies:
            self.ensemble.advance(duration)
        self._path.append(self.orbit.state[0].copy())
        if self.orbit.escape and not had_escape:
            self.playing = False

    def _bodies(self) -> Bodies:
        position, velocity = self.orbit.state.copy()
        return replace(self.system.bodies, position=position, velocity=velocity)

    def _totals(self) -> Totals:
        bodies = self._bodies()
        return measure(self.world, bodies, Gravity(self.world, self.system.G, "direct")(bodies))

    def frame(self) -> Frame:
        orbit, bodies, first, totals = self.orbit, self.system.bodies, self._first, self._totals()
        system, escape, ensemble = self.system, orbit.escape, self.ensemble
        turned = math.dist(totals.angular_momentum, first.angular_momentum)
        errors = {  # the eight has no angular momentum, and a launch may have no energy
            "energy": abs(totals.energy - first.energy) / max(abs(first.energy), 0.01 * first.gross_energy),
            "angular_momentum": turned / (first.mass * system.size * system.speed),
        }
        distances = [ensemble.distance(number) for number in ensemble.copies.keys() - ensemble.crashed]
        status = {
            "mode": self.name,
            "time": orbit.time,
            "time_unit": "",
            "bodies": len(bodies),
            "centre": [0, 0, 0],
            "size": 1.5 * system.size,
            "energy": first.energy,
            "periods": orbit.time / self.period,
            "velocities": self.contents.bodies.velocity[:, :2],
            "errors": {"adaptive": errors},
            "lyapunov": orbit.exponent,
            "closest": orbit.closest and orbit.closest._asdict(),
            "escape": escape and escape._asdict() | {"periods": escape.time / self.period},
            "score": escape and escape.time / self.period,
            "spread": np.median(distances) if distances else None,
        }
        arrays = {
            "position": orbit.state[0].copy(),
            "id": bodies.id,
            "mass": bodies.mass,
            "group": bodies.component,
            "copies": np.array([copy.state[0] for copy in ensemble.copies.values()]),
            "path": np.array(self._path),
        }
        self._path = []
        return Frame(status, arrays)

    def moment(self) -> Moment:
        return Moment(
            self._bodies(), self.orbit.time, self.contents.units, self.contents.components, Settings()
        )
