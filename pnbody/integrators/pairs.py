"""The time step that bodies need for their own neighbours, on any rank. `kernels.encounters` has the rule."""

import numpy as np

from pnbody.bodies import Bodies
from pnbody.kernels import encounters
from pnbody.kernels.box_tree import CHILD, BoxTree, box_tree
from pnbody.kernels.encounters import PairRule
from pnbody.kernels.threaded import TEAM
from pnbody.parallel.outlines import other_ranks
from pnbody.parallel.routing import Route
from pnbody.parallel.world import World


def described(bodies: Bodies, acceleration: np.ndarray, G: float, ceiling: np.ndarray) -> np.ndarray:
    """The rows for `fastest_pairs`."""
    rows = np.empty((len(bodies), encounters.COLUMNS))
    encounters.describe(
        bodies.position, bodies.velocity, acceleration, G * bodies.mass, bodies.softening, ceiling, rows
    )
    return rows


def fastest_pairs(
    world: World, rule: PairRule, rows: np.ndarray, rates: np.ndarray, is_shared: bool = False
) -> None:
    """Raise each body's rate, 1 / step², to that of its fastest pair. Collective.

    If the step `is_shared`, only the largest rate on any rank is right, which is much less work.
    """
    tree = box_tree(rows, rows)
    _raise(rule, tree, tree, is_shared, rates)
    if world.sum(len(rows) > 0) < 2:
        return
    if is_shared:
        rates[:] = world.maximum(rates.max(initial=0))
    outlines, owners = other_ranks(world, tree)
    near = _near(rule, tree, outlines, rates)
    seeker, rank = np.divmod(np.unique(near[:, 0] * world.size + owners[near[:, 1]]), world.size)
    route = Route.to(world, rank)
    guests, their_rates = route.send(rows[seeker]), route.send(rates[seeker])
    _raise(rule, box_tree(guests, guests), tree, is_shared, their_rates)
    np.maximum.at(rates, seeker, route.back().send(their_rates))


def _raise(rule: PairRule, seekers: BoxTree, others: BoxTree, is_shared: bool, rates: np.ndarray) -> None:
    leaves, nowhere = _leaves(seekers), np.empty((0, 2), np.int64)

    def search(share: slice) -> None:
        encounters.search(
            rule,
            seekers,
            leaves[share],
            others,
            seekers is others,
            is_shared,
            rates,
            *_stack(others),
            nowhere,
        )

    TEAM.map(search, TEAM.share_rows(len(leaves)))


def _near(rule: PairRule, seekers: BoxTree, outlines: BoxTree, rates: np.ndarray) -> np.ndarray:
    """The seekers, and the boxes in which they might find a faster pair."""
    room = len(rates) + 1
    while True:
        found = np.empty((room, 2), np.int64)
        room = encounters.search(
            rule, seekers, _leaves(seekers), outlines, False, False, rates, *_stack(outlines), found
        )
        if room <= len(found):
            return found[:room]


def _leaves(tree: BoxTree) -> np.ndarray:
    return np.flatnonzero(tree.cells[:, CHILD] == 0)


def _stack(tree: BoxTree) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(len(tree.cells) + 1, np.int64), np.empty(len(tree.cells) + 1)
