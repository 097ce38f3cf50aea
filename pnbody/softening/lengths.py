"""The softening that a user left out, and the parts that a given one spoils."""

import math
from typing import NamedTuple

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.collisions import Rules
from pnbody.defaults import FEW_BODIES, rounded
from pnbody.gravity import local_spacing
from pnbody.parallel.reductions import exact_sum, quantile
from pnbody.parallel.world import World
from pnbody.settings import Settings
from pnbody.softening.parts import FEWEST, LONE, Part, Survey, parts

SUNS_SHARE = 0.9  # a system whose suns have over this share of the mass is planetary, and is not softened
WITHIN_REACH = 0.25  # of a collision's distance: the speed of escape from there is then right to 2%
SUITS = 1 / 3, 2  # one length serves all the parts if it is within these multiples of each one's own
ALIKE = 1.5  # parts whose own lengths differ by less share the shorter, since the tree pays for each length
EXTENT = 3  # of a part, in the radius that holds half its bodies
HARMFUL = 0.1  # the weakening that brings a warning
MOST_WEIGHED = 32  # parts that are weighed against their surroundings, at a pass over all the bodies each


class Derived(NamedTuple):
    softening: np.ndarray  # of each body
    by_part: list[tuple[str, float]]  # with names, if the bodies differ
    common: float | None  # if they do not


def derive(world: World, bodies: Bodies, settings: Settings, survey: Survey) -> Derived:
    """Half the distance between a part's neighbours, or less if that would weaken it. Collective."""
    if world.sum(np.count_nonzero(bodies.mass)) <= FEW_BODIES:
        return Derived(np.zeros(len(bodies)), [], 0.0)
    spacing = local_spacing(world, bodies, settings.tolerance)
    reach = WITHIN_REACH * (Rules.of(settings).reach or math.inf)
    common = rounded(min(quantile(world, spacing[spacing > 0], 0.25) / 2, reach))
    total = exact_sum(world, bodies.mass)
    is_sun = bodies.mass > total / FEW_BODIES
    is_planetary = exact_sum(world, bodies.mass[is_sun]) > SUNS_SHARE * total
    found, place = parts(world, bodies, spacing, survey, is_sun & is_planetary)

    own = [rounded(min(part.spacing / 2, part.longest, reach)) for part in found]
    if is_planetary:
        suns = [world.concatenate(column[is_sun]) for column in (bodies.position, bodies.mass)]
        own = [length * _is_a_crowd(part, *suns) for part, length in zip(found, own, strict=True)]
        common = 0.0
    if all(_suits(common, part, length) for part, length in zip(found, own, strict=True)):
        return Derived(np.full(len(bodies), common), [], common)

    own = _shared(own)
    usual = 0.0 if is_planetary else max(zip((part.mass for part in found), own, strict=True))[1]
    own = [length if part.mass else min(length, usual) for part, length in zip(found, own, strict=True)]
    softening = np.array([*own, usual])[place]
    # A pair uses its larger softening, so a tracer or a lone body must have that of any part that it is in.
    guests = np.flatnonzero((place == LONE) | (bodies.mass == 0))
    for part, length in zip(found, own, strict=True):
        if length < usual:
            inside = guests[lengths(bodies.position[guests] - part.centre) < EXTENT * part.radius]
            softening[inside] = np.minimum(softening[inside], length)
    least, most = world.minimum(softening.min(initial=np.inf)), world.maximum(softening.max(initial=0))
    if least == most:
        return Derived(softening, [], float(most))
    return Derived(softening, [(part.name, length) for part, length in zip(found, own, strict=True)], None)


def _suits(length: float, part: Part, own: float) -> bool:
    is_near = SUITS[0] * own <= length <= SUITS[1] * own
    return length <= part.longest and (is_near or not part.mass)


def _is_a_crowd(part: Part, position: np.ndarray, mass: np.ndarray) -> bool:
    """Whether it is a cluster in its own right: half its mass is inside its Hill sphere, for these suns."""
    closeness = part.radius / np.maximum(lengths(position - part.centre), part.radius)
    tidal = math.fsum(mass * closeness * closeness * closeness)
    return part.bodies > FEW_BODIES and part.heavy_share <= SUNS_SHARE and part.mass / 2 > 3 * tidal


def _shared(own: list[float]) -> list[float]:
    shared, last = {}, 0.0
    for length in sorted(set(own)):
        last = shared[length] = length if length > ALIKE * last else last
    return [shared[length] for length in own]


def spoiled(world: World, bodies: Bodies, settings: Settings, survey: Survey) -> list[Part]:
    """The parts that hold themselves together, and that their softenings weaken, worst first. Collective.

    One that has most of its pull from other parts, as a galaxy's bulge does, says little by its own binding.
    """
    count, softened = world.sum([len(bodies), np.count_nonzero(bodies.softening)])
    if count < FEWEST or not softened:
        return []
    found, place = parts(world, bodies, local_spacing(world, bodies, settings.tolerance), survey)
    weak = [at for at, part in enumerate(found) if part.is_bound and part.weakening > HARMFUL]
    weak.sort(key=lambda at: -found[at].weakening)

    def dominates(at: int) -> bool:
        is_inside = lengths(bodies.position - found[at].centre) <= found[at].radius
        return (
            exact_sum(world, np.where(np.isin(place, [at, LONE]), bodies.mass, -bodies.mass)[is_inside]) > 0
        )

    return [found[at] for at in weak[:MOST_WEIGHED] if dominates(at)]
