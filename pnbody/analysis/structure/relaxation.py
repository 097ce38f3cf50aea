"""The half-mass relaxation time of a system's softened parts."""

import math
from typing import NamedTuple

import numpy as np

from pnbody.analysis.structure.clumps import FEWEST
from pnbody.analysis.structure.parts import Part, Survey, parts
from pnbody.analysis.structure.real_binaries import VIRIAL
from pnbody.core.bodies import Bodies
from pnbody.gravity.spacing import local_spacing
from pnbody.parallel.world import World

SPITZER = 0.138  # Spitzer & Hart (1971)
COULOMB = 0.11  # of the count of bodies: the logarithm's argument (Giersz & Heggie 1994)


class Relaxation(NamedTuple):
    time: float = math.inf
    part: str = ""  # its name, if there are several


def first_to_relax(world: World, bodies: Bodies, survey: Survey) -> Relaxation:
    """Collective."""
    if world.sum(np.count_nonzero(bodies.softening * bodies.mass)) < FEWEST:
        return Relaxation()
    found, _ = parts(world, bodies, local_spacing(world, bodies), survey)
    softened = [each for each in found if each.mass and each.radius and each.weakening > 0]
    times = [
        (_time(each, survey.G), each.name * (len(found) > 1)) for each in softened if each.bodies >= FEWEST
    ]
    return Relaxation(*min(times, default=()))


def _time(part: Part, G: float) -> float:
    """It goes as the speed cubed, so it is longer for a part that something else holds."""
    own = math.sqrt(G * part.mass / part.radius)
    heat = max(1, part.speed / own / math.sqrt(VIRIAL))
    return SPITZER * part.bodies / math.log(COULOMB * part.bodies) * part.radius / own * heat * heat * heat
