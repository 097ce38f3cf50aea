"""Finding who meets whom within a span of time, across ranks. It changes no body.

The bodies stay where they are, which is in the domains of gravity's tree. Each rank shows the others the top
cells of a tree of its paths, and is sent the bodies that come near those.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from pnbody.core.errors import InputError
from pnbody.integrators.collisions.rules import CONTACT, Rules, earliest, mirrored, parties
from pnbody.integrators.state import State
from pnbody.parallel.routing import Route
from pnbody.parallel.world import World
from pnbody.tree.kd_tree import KdTree, fit_boxes, kd_tree, visits
from pnbody.tree.neighbours import close_pairs, paths_of

PAIRS_PER_BODY, SPARE_PAIRS = 6, 50_000  # the most in one step: a body in a close packing has 12 neighbours
PAIRS_AT_ONCE = 1 << 15


class Search:
    """Making one and all its methods are collective."""

    def __init__(self, world: World, state: State, rules: Rules, span: float) -> None:
        self.world, self.state, self.rules, self.span = world, state, rules, span
        bodies = state.bodies
        self.is_gone = np.zeros(len(bodies), bool)
        self.bounces, self.mergers = np.zeros((2, len(bodies)), np.int32)
        self._most = PAIRS_PER_BODY * int(world.sum(len(bodies))) + SPARE_PAIRS
        paths = self._paths(vars(bodies) | {"acceleration": state.acceleration})
        self._tree = kd_tree(paths, paths)

    def first_contacts(self, active: np.ndarray | None = None) -> np.ndarray:
        """The first contact of each of this rank's bodies that has one.

        Given `active` rows, which may have changed, only pairs with an active body count.
        """
        tree = seekers = self._tree
        if active is not None:
            paths = tree.low[active] = self._paths(self._parties(active))
            fit_boxes(tree)
            seekers = kd_tree(paths, paths)
        rows = np.arange(len(tree.low)) if active is None else active
        # In the first search a pair is found once within a rank, and from both its sides between two.
        most = 2 * self._most if active is None else None
        local = self._pairs(seekers, most and self._most)
        guests = self._guests(seekers, rows)
        paths = self._paths(guests)
        remote = self._pairs(kd_tree(paths, paths), most, 2 * len(local))

        found = [self._contacts(self._parties(rows[part[:, 0]]), part[:, 1]) for part in _parts(local)]
        found += [self._contacts(guests[part[:, 0]], part[:, 1]) for part in _parts(remote)]
        contacts = np.concatenate(found, dtype=CONTACT)  # naming it spares comparing every field
        return earliest(Route.to(self.world, contacts["one"]["rank"]).send(contacts))

    def are_mutual(self, contacts: np.ndarray) -> np.ndarray:
        """Which of the `first_contacts` are the first for both their bodies."""
        ids = np.column_stack([contacts["other"]["id"], contacts["one"]["id"]])
        wishes = Route.to(self.world, contacts["other"]["rank"]).send(ids)
        wanted, by = wishes[:, 0], wishes[:, 1]
        places = np.asarray(np.searchsorted(contacts["one"]["id"], wanted))
        mutual = np.zeros(len(contacts), bool)
        mutual[places[contacts["other"]["id"][places] == by]] = True
        return mutual

    def _paths(self, bodies: Mapping[str, np.ndarray] | np.ndarray) -> np.ndarray:
        return paths_of(bodies, self.span, self.rules.radii(bodies, self.span))

    def _contacts(self, one: np.ndarray, rows: np.ndarray) -> np.ndarray:
        other = self._parties(rows)
        exists = ~self.is_gone[rows] & (one["id"] != other["id"])
        contacts = self.rules.contacts(one[exists], other[exists], self.span)
        return earliest(np.concatenate([contacts, mirrored(contacts)], dtype=CONTACT))

    def _guests(self, seekers: KdTree, rows: np.ndarray) -> np.ndarray:
        """The other ranks' seekers that come near this rank's bodies."""
        near = partial(close_pairs, seekers, reach=self.rules.reach, are_paths=False)
        seeker, route = visits(self.world, self._tree, near)
        return route.send(self._parties(rows[seeker]))

    def _pairs(self, seekers: KdTree, most: int | None, counted: int = 0) -> np.ndarray:
        """Seekers and the rows that they meet. Over all ranks, with those `counted`, they may be `most`."""
        pairs = close_pairs(seekers, self._tree, self.rules.reach, most=most)
        if most and self.world.sum(counted + len(pairs)) > most:
            meet = f"come within {self.rules.reach:g} of each other"
            mend = "Choose a smaller --merge-distance or --bounce-distance"
            if self.rules.on_touch:
                meet, mend = "touch", "Give them smaller radii"
            raise InputError(
                f"Over {self._most:,} pairs of bodies {meet} in one step, which is too many to take in turn. "
                f"{mend}, or a smaller --dt."
            )
        return pairs

    def _parties(self, rows: np.ndarray) -> np.ndarray:
        return parties(self.state, rows, self.world.rank, self.bounces, self.mergers)


def _parts(pairs: np.ndarray) -> list[np.ndarray]:
    return np.array_split(pairs, 1 + len(pairs) // PAIRS_AT_ONCE)
