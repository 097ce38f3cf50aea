"""A sort across ranks, in which only counts are shared and no rank sees another's keys until it owns them.

Distinct keys end evenly split, as by `World.share`, however they are spread. Equal keys end on one rank.
"""

import numpy as np

from pnbody.parallel.routing import Route
from pnbody.parallel.world import World


def sorting_route(world: World, keys: np.ndarray) -> Route:
    """The route that leaves uint64 keys ascending, within each rank and from rank to rank. Collective."""
    order = np.argsort(keys)
    ascending = keys[order]
    starts = np.searchsorted(ascending, _first_keys(world, ascending))
    route = Route.dealing(world, order, np.diff(starts, append=len(keys)))
    return route.then(np.argsort(route.send(keys), kind="stable"))  # the stable sort merges sorted runs


def _first_keys(world: World, ascending: np.ndarray) -> np.ndarray:
    """The key that opens each rank's share, found a bit at a time from the top. Collective."""
    before = world.sum(len(ascending)) * np.arange(world.size) // world.size
    first = np.zeros(world.size, np.uint64)
    for bit in reversed(range(world.maximum(int(ascending.max(initial=0)).bit_length()))):
        trial = first | np.uint64(1 << bit)
        first = np.where(world.sum(np.searchsorted(ascending, trial)) <= before, trial, first)
    return first
