"""Finding near pairs across ranks, and giving every rank the bodies in them. All is collective."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pnbody.core.errors import InputError
from pnbody.parallel.world import World
from pnbody.tree.kd_tree import kd_tree, visits
from pnbody.tree.neighbours import close_pairs

PAIRS_PER_BODY, SPARE_PAIRS = 100, 1_000_000  # the most that may come within reach in one step

Choice = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # two tables of paths, and pairs of rows


class Crowded(InputError):
    pass


def near_ids(
    world: World, boxes: np.ndarray, paths: np.ndarray, ids: np.ndarray, are_near: Choice
) -> np.ndarray:
    """All ranks' pairs whose `boxes` meet and whose `paths` `are_near`. Some are listed twice."""
    tree, most = kd_tree(boxes, boxes), PAIRS_PER_BODY * int(world.sum(len(ids))) + SPARE_PAIRS
    seeker, route = visits(world, tree, partial(close_pairs, tree, reach=0.0, are_paths=False))
    seekers, guests, guest_ids = (route.send(column[seeker]) for column in (boxes, paths, ids))
    local = close_pairs(tree, tree, 0.0, most=most)
    remote = close_pairs(kd_tree(seekers, seekers), tree, 0.0, most=2 * most)  # each is found from both sides
    if world.sum(2 * len(local) + len(remote)) > 2 * most:
        raise Crowded(
            f"Over {most:,} pairs of bodies have close encounters in one step, which is too many. "
            "Choose a smaller --dt, or --integrator leapfrog."
        )
    local, remote = local[are_near(paths, paths, local)], remote[are_near(guests, paths, remote)]
    remote_ids = np.column_stack([guest_ids[remote[:, 0]], ids[remote[:, 1]]])
    return world.concatenate(np.concatenate([ids[local], remote_ids]))


def as_rows(pairs: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Pairs of ids as places among the `ids`: each once, the lower first, and in order."""
    by_id = np.argsort(ids)
    places = np.sort(by_id[np.searchsorted(ids, pairs, sorter=by_id)], axis=1)
    return np.column_stack(np.divmod(np.unique(places[:, 0] * len(ids) + places[:, 1]), max(len(ids), 1)))
