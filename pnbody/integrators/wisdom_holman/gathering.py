"""One rank's tables for one step: the sun, every rank's encountering bodies, and the rest of its own."""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.core.bodies import BODY_COLUMNS, Bodies
from pnbody.gravity.solver import Gravity
from pnbody.integrators.collisions.rules import Rules, parties
from pnbody.integrators.encounters.contacts import Contacts
from pnbody.integrators.encounters.members import Members
from pnbody.integrators.encounters.search import Crowded, as_rows, near_ids
from pnbody.integrators.encounters.sets import Sets, join
from pnbody.integrators.state import State
from pnbody.integrators.timestep import kepler_step
from pnbody.integrators.wisdom_holman.approaches import are_near, for_search
from pnbody.integrators.wisdom_holman.coordinates import enter
from pnbody.integrators.wisdom_holman.heliocentric import kick
from pnbody.integrators.wisdom_holman.orbits import SUN_KICK, Orbits, Share, trace_orbits
from pnbody.integrators.wisdom_holman.sun import Sun
from pnbody.parallel.pool import Pool
from pnbody.tree.neighbours import RADIUS


class Gathered(NamedTuple):
    orbits: Orbits
    sets: Sets
    origin: np.ndarray  # each row's in the state; -1 for another rank's, and for a field
    share: Share

    @classmethod
    def of(
        cls, state: State, sun: Sun, gravity: Gravity, contacts: Contacts, dt: float, accuracy: float
    ) -> Self:
        """They are copies. Collective."""
        world, is_sun = gravity.world, sun.is_in(state.bodies)
        if sun.id is None:
            first = Bodies.of([sun.position], mass=sun.mass), np.zeros((1, 3)), np.array([-1])
        else:
            first = _pooled(Pool(world, int(is_sun.sum())), state, np.flatnonzero(is_sun))

        def table(*parts: tuple[Bodies, np.ndarray, np.ndarray]) -> tuple[Orbits, np.ndarray]:
            bodies, acceleration, origin = zip(*parts, strict=True)
            members = Members.of(Bodies.joined(bodies), gravity.G, sun.id is None, gravity.law)
            orbits = Orbits.of(members, np.concatenate(acceleration), accuracy)
            trace_orbits(orbits, contacts, dt)
            return orbits, np.concatenate(origin)

        rest = np.flatnonzero(~is_sun)
        orbits, origin = table(first, _own(state, rest))
        paths = orbits.paths[1:]
        boxes = for_search(paths, world.minimum(paths[:, RADIUS].min(initial=np.inf)))
        ids = near_ids(world, boxes, paths, orbits.members.id[1:], are_near)
        pairs = np.empty((0, 2), np.int64)
        if len(ids):
            meets = np.isin(orbits.members.id[1:], ids)
            meeting = _pooled(Pool(world, int(meets.sum())), state, rest[meets])
            orbits, origin = table(first, meeting, _own(state, rest[~meets]))
            pairs = 1 + as_rows(ids, meeting[0].id)
        sets = Sets.with_room(len(origin), len(pairs))
        join(sets, pairs, orbits.members.mass, orbits.needs_a_set)
        counted = 1 + np.flatnonzero((origin[1:] >= 0) & (orbits.members.mass[1:] > 0))
        gathered = cls(orbits, sets, origin, Share(world, counted))
        gathered.take_sun_kick(state, sun)
        return gathered

    def take_sun_kick(self, state: State, sun: Sun) -> None:
        """Collective."""
        if (external := state.forces.external) is not None and sun.id is not None:
            self.orbits.sun[SUN_KICK] = self.share.world.concatenate(external[sun.is_in(state.bodies)])

    def spend_on_step(self, has_kicks: bool) -> float:
        """The step that suits all ranks' bodies. The tables are of no use afterwards. Collective."""
        if has_kicks:
            kick(self.orbits, self.sets, 0.0)
        rate2 = self.share.world.maximum(enter(self.orbits, self.sets, 0.0, self.share))
        return kepler_step(float(rate2), self.orbits.accuracy)


def for_first_step(state: State, sun: Sun, gravity: Gravity, dt: float | None, accuracy: float) -> Gathered:
    """Unless it is fixed, that step is guessed from the orbits alone. Collective."""
    contacts = Contacts.of(Rules(0.0, 0.0), 0)
    dt = dt or Gathered.of(state, sun, gravity, contacts, 0.0, accuracy).spend_on_step(has_kicks=False)
    return Gathered.of(state, sun, gravity, contacts, dt if dt < math.inf else 0.0, accuracy)


def largest_set(state: State, sun: Sun, gravity: Gravity, dt: float | None) -> float:
    """How many bodies with mass it would have in the first step. Collective."""
    try:
        return float(gravity.world.maximum(for_first_step(state, sun, gravity, dt, 1.0).sets.most_with_mass))
    except Crowded:
        return math.inf


def _own(state: State, rows: np.ndarray) -> tuple[Bodies, np.ndarray, np.ndarray]:
    return state.bodies.map(lambda column: column.take(rows, 0)), state.acceleration.take(rows, 0), rows


def _pooled(pool: Pool, state: State, rows: np.ndarray) -> tuple[Bodies, np.ndarray, np.ndarray]:
    """Every rank's such rows: those with mass first, and then by id. Collective."""
    records = pool.joined(parties(state, rows, pool.world.rank, *np.zeros((2, len(state.bodies)), np.int8)))
    records = records[np.lexsort((records["id"], records["mass"] == 0))]
    origin = np.where(records["rank"] == pool.world.rank, records["row"], -1)
    return Bodies(**{name: records[name] for name in BODY_COLUMNS}), records["acceleration"], origin
