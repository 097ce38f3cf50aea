"""The whole chaos experiment: the shadowed orbit on rank 0, and the ensemble shared among the ranks."""

from typing import NamedTuple

import numpy as np

from pnbody.analysis.chaos.ensemble import Ensemble
from pnbody.analysis.chaos.lyapunov import ShadowedOrbit
from pnbody.analysis.chaos.orbit import Escape, Orbit, Pass, SmallSystem
from pnbody.parallel.world import World

SAMPLES = 2000
DRAWN_BODIES, DRAWN_COPIES = 6, 16  # more paths only hide each other


class Reference(NamedTuple):
    """The orbit that was not nudged."""

    growth: np.ndarray  # at each sample, the logarithm of the shadow's stretching
    path: np.ndarray  # (samples, drawn bodies, 3)
    closest: Pass | None
    escape: Escape | None


class Copy(NamedTuple):
    number: int
    distance: np.ndarray  # from the original, at each sample
    path: np.ndarray  # empty if it is not drawn
    closest: Pass | None
    escape: Escape | None
    crashed: bool


class Findings(NamedTuple):
    system: SmallSystem
    times: np.ndarray  # of the samples, from the start
    reference: Reference
    copies: list[Copy]

    @property
    def exponents(self) -> np.ndarray:
        """The estimate at each sample."""
        return self.reference.growth / np.where(self.times > 0, self.times, np.nan)

    @property
    def regular_exponents(self) -> np.ndarray:
        """What a distance that grows only in proportion to time would give: a guide, not a bound."""
        times = np.where(self.times > 0, self.times, np.nan)
        return np.log1p(times / self.system.crossing_time) / times

    @property
    def last_bound(self) -> int:
        """The last sample before an escape. What is left is often regular, and dilutes the estimate."""
        escape = self.reference.escape
        return max(1, int(np.searchsorted(self.times, escape.time)) - 1) if escape else len(self.times) - 1


def investigate(world: World, system: SmallSystem, duration: float, copies: int, spread: float) -> Findings:
    """Collective."""
    if world.is_root:
        Orbit(system).advance(0)  # it may have to compile, which the others need not repeat
    world.rest()
    with world.together():
        reference = _follow_reference(system, duration) if world.is_root else None
        mine = _follow_copies(Ensemble(system, [n + 1 for n in world.share(copies)], spread), duration)
    everyone = [copy for share in world.collect(mine) for copy in share]
    return Findings(system, np.linspace(0, duration, SAMPLES + 1), world.broadcast(reference), everyone)


def _follow_reference(system: SmallSystem, duration: float) -> Reference:
    orbit, growth, path = ShadowedOrbit(system), [], []
    for sample in range(SAMPLES + 1):
        orbit.advance(duration / SAMPLES if sample else 0)
        growth.append(orbit.growth)
        path.append(orbit.state[0, :DRAWN_BODIES].copy())
    return Reference(np.array(growth), np.array(path), orbit.closest, orbit.escape)


def _follow_copies(ensemble: Ensemble, duration: float) -> list[Copy]:
    distances: dict[int, list[float]] = {number: [] for number in ensemble.copies}
    paths: dict[int, list[np.ndarray]] = {number: [] for number in ensemble.copies}
    for sample in range(SAMPLES + 1 if ensemble.copies else 0):
        ensemble.advance(duration / SAMPLES if sample else 0)
        for number, copy in ensemble.copies.items():
            distances[number].append(ensemble.distance(number))
            if number <= DRAWN_COPIES:
                paths[number].append(copy.state[0, :DRAWN_BODIES].copy())
    return [
        Copy(n, np.array(distances[n]), np.array(paths[n]), copy.closest, copy.escape, n in ensemble.crashed)
        for n, copy in ensemble.copies.items()
    ]
