"""Dense, bound clumps among bodies that no model describes.

Neighbours are linked into groups, as by friends of friends, at one linking length after another. A smooth
system's group grows by less at each length. A clump's does too, and then grows again as it meets its host.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pnbody.analysis.structure.binding import SAMPLE, Pairs, is_bound
from pnbody.analysis.structure.sampling import gathered, tallied
from pnbody.core.bodies import Bodies
from pnbody.parallel.world import World

FEWEST = 32  # bodies in a clump
NEIGHBOURS = 12  # that give a body's density
PER_OCTAVE = 8192  # bodies that are sampled at each density, so that a small dense clump keeps all its own
RUNGS = 2  # linking lengths to the octave
SETTLED = 1.2  # the most that a clump's group has just grown by, as a share of itself; chance groups do more
UPTURN, SIGMAS = 0.02, 1.5  # its next growth is more than that by this share, and by this much Poisson noise
# What surrounds clumps is a host if it has this share of the bodies or the mass. Less is their outskirts.
HOST = 0.25
NONE, OUTSKIRTS = -1, -2


class Level(NamedTuple):
    """The groups at one linking length. Their sums have two columns: the count of bodies, and the mass."""

    group: np.ndarray  # of each point
    points: np.ndarray  # in each group
    sums: np.ndarray
    variances: np.ndarray  # of the sums, by Poisson noise


def clumps(world: World, bodies: Bodies, spacing: np.ndarray, is_sought: np.ndarray, G: float) -> np.ndarray:
    """Each body's clump among those that are sought, or `NONE`. Collective."""
    rows, found = np.flatnonzero(spacing * is_sought), np.full(len(bodies), NONE)
    _, octave, counts = tallied(world, np.frexp(spacing[rows])[1])
    if counts.sum() < 2 * FEWEST:
        return found
    chance = np.zeros(len(bodies))
    chance[rows] = np.minimum(PER_OCTAVE / counts, 1)[octave]
    sample, chance = gathered(world, bodies, chance, chance)
    landmarks = world.broadcast(_landmarks(sample, 1 / chance, G) if world.is_root else None)
    if landmarks:
        from scipy.spatial import KDTree

        position, clump = landmarks
        found[is_sought] = clump[KDTree(position).query(bodies.position[is_sought])[1]]
    return found


def _landmarks(sample: Bodies, weight: np.ndarray, G: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Positions and their clumps; a body is in that of the nearest. None if the bodies are all one."""
    clump, is_taken = np.full(len(sample), NONE), np.zeros(len(sample), bool)
    for number, members in enumerate(_overdensities(sample, weight)):
        few, count = sample.rows(members[:SAMPLE]), weight[members].sum()
        if is_bound(few, Pairs.of(few, count), G, count):
            is_host = _is_host(sample, weight, members, is_taken)
            clump[members[~is_taken[members]]] = number if is_host else OUTSKIRTS
            is_taken[members] = True
    if not _is_host(sample, weight, np.arange(len(sample)), is_taken):
        clump[~is_taken] = OUTSKIRTS
    is_known = clump != OUTSKIRTS
    return (sample.position[is_known], clump[is_known]) if len(np.unique(clump[is_known])) > 1 else None


def _is_host(sample: Bodies, weight: np.ndarray, members: np.ndarray, is_taken: np.ndarray) -> bool:
    """Whether what is left of a group, without the clumps inside it, is more than their outskirts."""
    left, taken = members[~is_taken[members]], members[is_taken[members]]
    if len(left) < FEWEST:
        return False
    if not len(taken):
        return True
    ratio = weight[left].sum() / weight[taken].sum()
    ratio *= max(1, np.median(sample.mass[left]) / np.median(sample.mass[taken]))
    return bool(ratio > HOST / (1 - HOST))


def _overdensities(sample: Bodies, weight: np.ndarray) -> Iterator[np.ndarray]:
    """The points of each group whose growth has died down and picks up again. Inner ones come first.

    Growth in mass counts too: a host may have nearly all the mass in a few of the bodies.
    """
    levels = _levels(sample.position, np.column_stack([weight, weight * sample.mass / sample.mass.max()]))
    before, now = next(levels), next(levels)
    was_rising = np.zeros(len(before.points), bool)
    for after in levels:
        # Each group's largest forerunner, and its successor
        past, future = np.empty((2, len(now.points)), int)
        ascending = np.argsort(before.sums[before.group, 0], kind="stable")
        past[now.group[ascending]], future[now.group] = before.group[ascending], after.group
        with np.errstate(all="ignore"):
            grown, growing = now.sums / before.sums[past] - 1, after.sums[future] / now.sums - 1
            noise = np.sqrt(abs(after.variances[future] - before.variances[past])) / now.sums
        rises = (now.points >= FEWEST) & (before.points[past] >= FEWEST / 2) & (grown[:, 0] < SETTLED)
        rises &= (growing > grown + UPTURN + SIGMAS * noise).any(axis=1)
        members = np.flatnonzero((rises & ~was_rising[past])[now.group])
        yield from split_by(members, now.group[members])
        before, now, was_rising = now, after, rises


def _levels(position: np.ndarray, weights: np.ndarray) -> Iterator[Level]:
    """As the linking length grows. Lengths that link nothing new come once, and at last all are one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    def level(group: np.ndarray) -> Level:
        sums = np.column_stack([np.bincount(group, column) for column in (*weights.T, *weights.T**2)])
        return Level(group, np.bincount(group), sums[:, :2], sums[:, 2:])

    distance, near = KDTree(position).query(position, NEIGHBOURS + 1)
    rung = np.frexp((distance[:, -1] / np.cbrt(weights[near, 0].sum(axis=1))) ** RUNGS)[1]
    linked, group = np.maximum(rung[:, None], rung[near]), np.arange(len(position))
    for each in np.union1d(rung, rung + 1):
        one, place = np.nonzero(linked == each)
        links = np.ones(len(one), bool), (group[one], group[near[one, place]])
        group = connected_components(coo_array(links, (group.max() + 1,) * 2), directed=False)[1][group]
        yield level(group)
    yield level(np.zeros_like(group))


def split_by(rows: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """The rows of each distinct key, in their order."""
    order = np.argsort(keys, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(rows) else []
