"""The parts of a system that a softening must suit, each by itself.

One [[component]] table makes one part, so a galaxy's pieces are judged together. Other bodies are parted by
their component's name and by the clump that they are in. A component's tracers are a part of their own. A few
lone bodies are in none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pnbody.analysis.structure import binding
from pnbody.analysis.structure.clumps import FEWEST, NONE, clumps, split_by
from pnbody.analysis.structure.sampling import gathered, tallied
from pnbody.core.bodies import Bodies, lengths
from pnbody.core.units import Units
from pnbody.io.contents import Contents, Drawn, Origin
from pnbody.parallel.world import World

FEWEST_NAMED = 5  # bodies in a component that is a part by itself
TRACERS = NONE - 1  # stands for their clump
LONE = -1  # the place of a body that is in no part
ALL_SAMPLES = 1 << 17  # bodies, which many parts must share
HARMLESS = 0.04  # the weakening that a derived softening may cause: K + W then changes by under 10% too


class Part(NamedTuple):
    name: str
    bodies: int
    mass: float
    centre: np.ndarray  # the median position
    radius: float  # that holds half its bodies
    speed: float  # the median, about the median velocity
    spacing: float  # the lower quartile of the distance between neighbours; infinite for tracers
    masses: np.ndarray  # of a sample of its bodies
    is_bound: bool  # by its own gravity, or by a lone body within it such as a black hole
    longest: float  # the softening that is just `HARMLESS`
    weakening: float  # that its bodies' present softenings cause


class Survey(NamedTuple):
    """What is known of the bodies besides their columns."""

    G: float
    kernel: str
    components: Sequence[str]
    drawn: Sequence[Drawn]
    origins: Sequence[Origin]
    solar_mass: float  # 0 in units with no physical size

    @classmethod
    def of(cls, contents: Contents, units: Units, kernel: str) -> "Survey":
        return cls(
            units.G, kernel, contents.components, contents.drawn, contents.each_origin, units.solar_mass
        )


def parts(
    world: World, bodies: Bodies, spacing: np.ndarray, survey: Survey, is_lone: np.ndarray | bool = False
) -> tuple[list[Part], np.ndarray]:
    """The parts, and each body's place among them. Collective."""
    names, family = [*survey.components, "the other bodies"], np.arange(len(survey.components))
    is_drawn, nameless = np.zeros(len(family), bool), len(family)
    for label, pieces in survey.drawn:
        names[pieces[0]], family[pieces], is_drawn[pieces] = label, pieces[0], True
    is_sought = (bodies.mass > 0) & ~(is_drawn[bodies.component] | is_lone)
    component, clump = family[bodies.component], clumps(world, bodies, spacing, is_sought, survey.G)
    clump[bodies.mass == 0] = TRACERS

    def grouped() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return tallied(world, clump * len(names) + component)

    def are_under(fewest: int) -> np.ndarray:
        _, place, counts = grouped()
        return counts[place] < fewest

    component[are_under(FEWEST) & (clump > NONE)] = nameless  # a clump's small components count as one
    is_stray = are_under(FEWEST) & (clump > NONE)  # and if they are still few, as no part of the clump
    component[is_stray], clump[is_stray] = family[bodies.component[is_stray]], NONE
    component[are_under(FEWEST_NAMED) | is_lone] = nameless
    keys, place, counts = grouped()

    size = np.clip(ALL_SAMPLES // len(keys), FEWEST, binding.SAMPLE)
    is_lone = is_lone | ((component == nameless) & (counts[place] < FEWEST))
    sample, sampled, spacings = gathered(world, bodies, (size / counts)[place] * ~is_lone, place, spacing)
    (lone,) = gathered(world, bodies, is_lone & (bodies.mass > 0))
    found = {}
    for members in split_by(np.arange(len(sample)), sampled):
        at = int(sampled[members[0]])
        kind, name = divmod(int(keys[at]), len(names))
        if part := _measured(sample.rows(members), spacings[members], int(counts[at]), kind, lone, survey):
            found[at] = part._replace(name=part.name or names[name])
    found = world.broadcast(found)
    places = np.full(len(keys), LONE)
    places[list(found)] = np.arange(len(found))
    return list(found.values()), np.where(is_lone, LONE, places[place])


def _measured(
    sample: Bodies, spacing: np.ndarray, count: int, clump: int, lone: Bodies, survey: Survey
) -> Part | None:
    """None if its bodies are all at one point. Only a clump gets a name."""
    centre, pairs = np.median(sample.position, axis=0), binding.Pairs.of(sample, count)
    radius = float(np.median(lengths(sample.position - centre)))
    if not len(pairs.distance):
        return None
    # A few of its host's bodies may outweigh a clump that they only pass through.
    mass = np.minimum(sample.mass, np.quantile(sample.mass, 0.9)) if clump > NONE else sample.mass
    total = float(mass.mean() * count)
    weight = mass if total else np.ones(len(mass))
    holders = lone.mass * (lengths(lone.position - centre) < radius)
    if is_held := bool(holders.max(initial=0) > total):
        holder = lone.rows([holders.argmax()])
        distance = np.maximum(lengths(sample.position - holder.position), binding.BINARY * radius)
        energy, softening = weight / weight.max() / distance, np.maximum(sample.softening, holder.softening)
    else:
        distance, energy = pairs.distance, pairs.energies(weight)
        softening = np.maximum(sample.softening[pairs.one], sample.softening[pairs.other])
    place = ", ".join(f"{x:.3g}" for x in centre)
    return Part(
        f"the clump of {count:,} bodies at ({place})" * (clump > NONE),
        count,
        total,
        centre,
        radius,
        float(np.median(lengths(sample.velocity - np.median(sample.velocity, axis=0)))),
        float(np.quantile(spacing[spacing > 0], 0.25)) if spacing.any() else np.inf,
        mass,
        is_held or binding.is_bound(sample, pairs, survey.G, count),
        binding.longest_softening(distance, energy, HARMLESS),
        float(binding.weakening(survey.kernel, distance, energy, softening)),
    )
