"""The parts of a system that a softening must suit, each by itself.

One [[component]] table makes one part, so a galaxy's pieces are judged together. Other bodies are parted by
their component's name and by the clump that they are in. Tracers, and a few bodies on their own, are in none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.formats.contents import Drawn
from pnbody.parallel.world import World
from pnbody.softening import binding
from pnbody.softening.clumps import FEWEST, NONE, clumps, split_by
from pnbody.softening.sampling import gathered, tallied

FEWEST_NAMED = 5  # bodies in a component that is a part by itself
ALL_SAMPLES = 1 << 17  # bodies, which many parts must share
HARMLESS = 0.04  # the weakening that a derived softening may cause: K + W then changes by under 10% too


class Part(NamedTuple):
    name: str
    bodies: int
    mass: float
    centre: np.ndarray  # the median position
    radius: float  # that holds half its bodies
    spacing: float  # the lower quartile of the distance between neighbours
    heavy_share: float  # of its mass, in bodies that have over a hundredth of it each
    is_bound: bool  # by its own gravity
    longest: float  # the softening that is just `HARMLESS`
    weakening: float  # that its bodies' present softenings cause


class Survey(NamedTuple):
    """What is known of the bodies besides their columns."""

    G: float
    kernel: str
    components: Sequence[str]
    drawn: Sequence[Drawn]


def parts(world: World, bodies: Bodies, spacing: np.ndarray, survey: Survey) -> tuple[list[Part], np.ndarray]:
    """The parts, and each body's place among them or -1. A `spacing` of 0 leaves a body out. Collective."""
    names, family = list(survey.components), np.arange(len(survey.components))
    is_drawn = np.zeros(len(names), bool)
    for label, pieces in survey.drawn:
        names[pieces[0]], family[pieces], is_drawn[pieces] = label, pieces[0], True
    clump = clumps(world, bodies, spacing * ~is_drawn[bodies.component], survey.G)

    # A key is (clump, component), with the name of the nameless last. Keys with too few bodies lose a half.
    names, rows = [*names, "the other bodies"], np.flatnonzero(spacing)
    component, clump = family[bodies.component[rows]], clump[rows] - NONE
    for fewest, half, blank in ((FEWEST, component, len(names) - 1), (FEWEST, clump, 0)):
        _, place, counts = tallied(world, clump * len(names) + component)
        half[(counts[place] < fewest) & (clump > 0)] = blank
    _, place, counts = tallied(world, clump * len(names) + component)
    component[counts[place] < FEWEST_NAMED] = len(names) - 1
    keys, place, counts = tallied(world, clump * len(names) + component)

    size = np.clip(ALL_SAMPLES // max(len(keys), 1), FEWEST, binding.SAMPLE)
    where, chance = np.full(len(bodies), -1), np.zeros(len(bodies))
    where[rows], chance[rows] = place, (size / counts * (counts >= FEWEST_NAMED))[place]
    sample, sampled, spacings = gathered(world, bodies, chance, where, spacing)
    found = {}
    for members in split_by(np.arange(len(sample)), sampled):
        at = int(sampled[members[0]])
        in_clump, name = divmod(int(keys[at]), len(names))
        few = sample.map(lambda column: column[members])  # noqa: B023
        found[at] = _measured(few, spacings[members], int(counts[at]), names[name], in_clump > 0, survey)
    found = world.broadcast(found)
    places = np.full(len(keys) + 1, -1)
    places[list(found)] = np.arange(len(found))
    return list(found.values()), places[where]


def _measured(
    sample: Bodies, spacing: np.ndarray, count: int, name: str, is_clump: bool, survey: Survey
) -> Part:
    centre, pairs = np.median(sample.position, axis=0), binding.Pairs.of(sample, count)
    # A few of its host's bodies may outweigh a clump that they only pass through.
    mass = np.minimum(sample.mass, np.quantile(sample.mass, 0.9)) if is_clump else sample.mass
    total, energy = float(mass.mean() * count), pairs.energies(mass)
    softening = np.maximum(sample.softening[pairs.one], sample.softening[pairs.other])
    place = ", ".join(f"{x:.3g}" for x in centre)
    return Part(
        f"the clump of {count:,} bodies at ({place})" if is_clump else name,
        count,
        total,
        centre,
        float(np.median(lengths(sample.position - centre))),
        float(np.quantile(spacing, 0.25)),
        float(mass[mass > total / 100].sum() / mass.sum()),
        binding.is_bound(sample, pairs, survey.G, count),
        binding.longest_softening(pairs.distance, energy, HARMLESS) if len(energy) else np.inf,
        float(binding.weakening(survey.kernel, pairs.distance, energy, softening)) if len(energy) else 0.0,
    )
