"""A first look through the run, from which all that must hold still in a movie is decided."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnbody_render.bodies import FEW, Bodies, sample
from pnbody_render.errors import InputError
from pnbody_render.settings import Settings
from pnbody_render.snapshots import Run

GLIMPSES = 12
GLIMPSES_OF_FEW = 200  # a few bodies are framed by their farthest points, which a dozen looks would miss
SAMPLE = 5000


class Glimpse(NamedTuple):
    """Samples of one snapshot."""

    time: float
    stars: Bodies
    halo: Bodies
    followed: np.ndarray | None  # the position of the body that the camera follows


@dataclass(frozen=True)
class Survey:
    glimpses: list[Glimpse]
    stars: int  # how many there are in all
    halo: int
    discs: Bodies  # those that are drawn one by one
    components: np.ndarray  # those that have stars

    @property
    def is_of_few(self) -> bool:
        return self.stars + self.halo <= FEW


def survey(run: Run, times: np.ndarray, settings: Settings) -> Survey:
    """Look at the whole run, but for a single picture of many bodies only at the nearest snapshot."""
    nearest = int(np.abs(run.times - times[0]).argmin())
    bodies = run.read(nearest)
    if isinstance(settings.follow, int) and settings.follow not in bodies.id:
        raise InputError(
            f"{run.paths[nearest]}: no body has the id {settings.follow}. "
            f"Give --follow one from {bodies.id.min()} to {bodies.id.max()}."
        )
    halo = _halo(bodies, settings)
    discs = bodies.take(np.arange(len(bodies)) if bodies.are_few else bodies.heavy_rows())
    components = np.flatnonzero(np.bincount(bodies.component[halo:]))
    count, has_halo = len(bodies), halo > 0
    numbers = run.spread(GLIMPSES_OF_FEW if bodies.are_few else GLIMPSES)
    if len(times) == 1 and not bodies.are_few:
        numbers = [nearest]
    del bodies
    glimpses = [_glimpse(run, number, has_halo, settings) for number in numbers]
    return Survey(glimpses, count - halo, halo, discs, components)


def _halo(bodies: Bodies, settings: Settings) -> int:
    """By GADGET's custom type 1 is dark, but not where it is nearly all there is to see."""
    return bodies.dark if len(bodies) - bodies.dark > FEW and settings.halo != "bright" else 0


def _glimpse(run: Run, number: int, has_halo: bool, settings: Settings) -> Glimpse:
    bodies = run.read(number)
    halo = bodies.dark if has_halo and bodies.dark < len(bodies) else 0
    followed = bodies.position[bodies.id == settings.follow] if isinstance(settings.follow, int) else []
    return Glimpse(
        time=run.times[number],
        stars=bodies.take(sample(range(halo, len(bodies)), SAMPLE)),
        halo=bodies.take(sample(range(halo), SAMPLE)),
        followed=followed[0] if len(followed) else None,
    )
