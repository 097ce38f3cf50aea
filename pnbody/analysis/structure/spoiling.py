"""The parts of a system that a given softening spoils."""

import numpy as np

from pnbody.analysis.structure.clumps import FEWEST
from pnbody.analysis.structure.parts import LONE, Part, Survey, parts
from pnbody.core.bodies import Bodies, lengths
from pnbody.gravity.spacing import local_spacing
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

HARMFUL = 0.1  # the weakening that brings a warning
MOST_WEIGHED = 32  # parts that are weighed against their surroundings, at a pass over all the bodies each


def spoiled(world: World, bodies: Bodies, survey: Survey) -> list[Part]:
    """The parts that hold themselves together, and that their softenings weaken, worst first. Collective.

    One that has most of its pull from other parts, as a galaxy's bulge does, says little by its own binding.
    """
    count, softened = world.sum([len(bodies), np.count_nonzero(bodies.softening)])
    if count < FEWEST or not softened:
        return []
    found, place = parts(world, bodies, local_spacing(world, bodies), survey)
    weak = [at for at, part in enumerate(found) if part.is_bound and part.weakening > HARMFUL]
    weak.sort(key=lambda at: -found[at].weakening)

    def dominates(at: int) -> bool:
        is_inside = lengths(bodies.position - found[at].centre) <= found[at].radius
        for_and_against = np.where(np.isin(place, [at, LONE]), bodies.mass, -bodies.mass)
        return exact_sum(world, for_and_against[is_inside]) > 0

    return [found[at] for at in weak[:MOST_WEIGHED] if dominates(at)]
