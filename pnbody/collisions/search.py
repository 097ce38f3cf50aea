"""Finding who meets whom within a span of time, across ranks. It changes no body.

The bodies stay where they are, which is in the domains of gravity's tree. Each rank shows the others the top
cells of a tree of its paths, and is sent the bodies that come near those.
"""

import numpy as np

from pnbody.collisions.rules import Rules, earliest, mirrored, parties
from pnbody.errors import InputError
from pnbody.integrators.state import State
from pnbody.kernels import neighbours
from pnbody.kernels.box_tree import BoxTree, box_tree, fit_boxes
from pnbody.kernels.neighbours import COLUMNS
from pnbody.parallel.outlines import other_ranks
from pnbody.parallel.routing import Route
from pnbody.parallel.world import World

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
        paths = self._paths(bodies.position, bodies.velocity, state.acceleration, bodies.mass)
        self._tree = box_tree(paths, paths)

    def first_contacts(self, active: np.ndarray | None = None) -> np.ndarray:
        """The first contact of each of this rank's bodies that has one.

        Given `active` rows, which may have changed, only pairs with an active body count.
        """
        tree = seekers = self._tree
        if active is not None:
            paths = tree.low[active] = self._paths_of(self._parties(active))
            fit_boxes(tree)
            seekers = box_tree(paths, paths)
        rows = np.arange(len(tree.low)) if active is None else active
        # In the first search a pair is found once within a rank, and from both its sides between two.
        most = 2 * self._most if active is None else None
        local = self._pairs(seekers, most and self._most)
        guests = self._guests(seekers, rows)
        paths = self._paths_of(guests)
        remote = self._pairs(box_tree(paths, paths), most, 2 * len(local))

        found = [self._contacts(self._parties(rows[part[:, 0]]), part[:, 1]) for part in _parts(local)]
        found += [self._contacts(guests[part[:, 0]], part[:, 1]) for part in _parts(remote)]
        contacts = np.concatenate(found)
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

    def _contacts(self, one: np.ndarray, rows: np.ndarray) -> np.ndarray:
        other = self._parties(rows)
        exists = ~self.is_gone[rows] & (one["id"] != other["id"])
        contacts = self.rules.contacts(one[exists], other[exists], self.span)
        return earliest(np.concatenate([contacts, mirrored(contacts)]))

    def _guests(self, seekers: BoxTree, rows: np.ndarray) -> np.ndarray:
        """The other ranks' seekers that come near this rank's bodies."""
        world, (outlines, owners) = self.world, other_ranks(self.world, self._tree)
        near = _close_pairs(seekers, outlines, self.rules.reach, are_paths=False)
        seeker, rank = np.divmod(np.unique(near[:, 0] * world.size + owners[near[:, 1]]), world.size)
        return Route.to(world, rank).send(self._parties(rows[seeker]))

    def _pairs(self, seekers: BoxTree, most: int | None, counted: int = 0) -> np.ndarray:
        """Seekers and the rows that they meet. Over all ranks, with those `counted`, they may be `most`."""
        pairs = _close_pairs(seekers, self._tree, self.rules.reach, most=most)
        if most and self.world.sum(counted + len(pairs)) > most:
            raise InputError(
                f"Over {self._most:,} pairs of bodies come within {self.rules.reach:g} of each other in one "
                "step, which is too many to take in turn. Choose a smaller --merge-distance or "
                "--bounce-distance, or a smaller --dt."
            )
        return pairs

    def _parties(self, rows: np.ndarray) -> np.ndarray:
        return parties(self.state, rows, self.world.rank, self.bounces, self.mergers)

    def _paths_of(self, table: np.ndarray) -> np.ndarray:
        return self._paths(*(table[name] for name in ("position", "velocity", "acceleration", "mass")))

    def _paths(self, *columns: np.ndarray) -> np.ndarray:
        paths = np.empty((len(columns[0]), COLUMNS))
        neighbours.trace_paths(*map(np.ascontiguousarray, columns), self.span, paths)
        return paths


def _close_pairs(
    a: BoxTree, b: BoxTree, reach: float, are_paths: bool = True, most: int | None = None
) -> np.ndarray:
    """If there are over `most`, only their count has a meaning, and they take no memory."""
    most = most or len(a.low) * len(b.low)
    stack, room = np.empty((len(a.cells) + len(b.cells) + 3, 2), np.int64), len(a.low) + 1024
    while True:
        pairs = np.empty((room, 2), np.int64)
        room = neighbours.close_pairs(a, b, reach, a is b, are_paths, most, stack, pairs)
        if room > most:
            return np.broadcast_to(pairs[0], (room, 2))
        if room <= len(pairs):
            return pairs[:room]


def _parts(pairs: np.ndarray) -> list[np.ndarray]:
    return np.array_split(pairs, 1 + len(pairs) // PAIRS_AT_ONCE)
