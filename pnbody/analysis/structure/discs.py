"""A heavy disc round a star, told from the planets and comets that share it.

A body is the disc's unless its mass or its orbit sets it apart. To take one for a planet does little harm,
since its pairs with the disc still have the disc's softening.
"""

from typing import NamedTuple

import numpy as np

from pnbody.analysis.structure.clumps import FEWEST
from pnbody.analysis.structure.sampling import tallied
from pnbody.core.bodies import Bodies, lengths
from pnbody.core.elements import elements_of
from pnbody.parallel.reductions import exact_sum, quantile
from pnbody.parallel.world import World

FLAT = 0.2  # the mean of (z / r)² in a disc is less. A sphere's is 1/3.
MASS_BITS = 44  # that are dropped, so that masses within about 0.3% count as one
NEGLIGIBLE = 0.01  # of a disc's mass: lighter bodies beyond a gap, that together have less, are comets
OUTSTANDING = 3  # times beyond the ends of a wide spectrum of masses
INNERMOST = 12  # bodies that may be planets, and so do not mark the disc's edge
HOLE = 0.7  # of that edge: a body that comes closer to the star is not the disc's
COMPANION = 0.1  # of the star's mass: a heavier body is a star too


class Disc(NamedTuple):
    is_member: np.ndarray
    edge: float  # how near its bodies come to a star


def disc_round(
    world: World, bodies: Bodies, suns: Bodies, is_crowd: np.ndarray, is_drawn: np.ndarray, G: float
) -> Disc | None:
    """The disc among a crowd of bodies with mass, if they lie flat. All ranks have the `suns`. Collective.

    A model's bodies are judged by their positions, since their velocities will depend on the softening.
    """
    if world.sum(np.count_nonzero(is_crowd)) < 2 * FEWEST:
        return None
    rows = np.flatnonzero(is_crowd)
    rows = rows[_have_usual_masses(world, bodies.mass[rows])]
    star = suns.position[suns.mass.argmax()]
    radius = quantile(world, lengths(bodies.position[rows] - star), 0.5)
    inner = suns.rows(np.flatnonzero(lengths(suns.position - star) <= radius / 2))
    position = bodies.position[rows] - np.average(inner.position, axis=0, weights=inner.mass)
    velocity = bodies.velocity[rows] - np.average(inner.velocity, axis=0, weights=inner.mass)
    if not _is_flat(world, position):
        return None

    pericentre = elements_of(position, velocity, np.full(len(rows), G * inner.mass.sum())).pericentre
    closest = np.where(is_drawn[rows], np.inf, np.nan_to_num(pericentre))
    for place in suns.position[suns.mass > COMPANION * suns.mass.max()]:
        closest = np.minimum(closest, lengths(bodies.position[rows] - place))
    edge = float(np.sort(world.concatenate(np.sort(closest)[: INNERMOST + 1]))[INNERMOST])
    is_member = np.zeros(len(bodies), bool)
    is_member[rows] = is_drawn[rows] | (closest >= HOLE * edge)
    return Disc(is_member, edge)


def _have_usual_masses(world: World, mass: np.ndarray) -> np.ndarray:
    """Among equal masses any other stands out; in a spectrum, only one well beyond its ends. Collective."""
    keys, place, counts = tallied(world, mass.view(np.int64) >> MASS_BITS)
    masses = ((keys + 1) << MASS_BITS).view(np.float64)
    high = masses[np.searchsorted(counts.cumsum(), counts.sum() - FEWEST, side="right")]
    below = np.cumsum(counts * masses * (masses <= high))
    # A few planets that are a little lighter than the disc's bodies must not pass for its lower end.
    low = masses[max(np.searchsorted(below, NEGLIGIBLE * below[-1]), np.sum(counts.cumsum() <= INNERMOST))]
    margin = min(high / low, OUTSTANDING)
    lowest = masses[(masses <= low) & (masses > margin * np.append(0, masses[:-1]))][-1]  # above the last gap
    return ((lowest <= masses) & (masses <= high * margin))[place]


def _is_flat(world: World, position: np.ndarray) -> bool:
    """Collective."""
    distance = lengths(position)
    direction = position / np.where(distance > 0, distance, np.inf)[:, None]
    moments = np.array([exact_sum(world, direction * column[:, None]) for column in direction.T])
    return bool(np.linalg.eigvalsh(moments)[0] < FLAT * np.trace(moments))
