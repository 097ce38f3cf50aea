"""Wisdom-Holman steps in compiled code, for a few bodies with direct sums. All is collective.

They begin with the map in Jacobi coordinates, and leave it for good once it does not suit them.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.core.bodies import Column
from pnbody.core.clock import Clock
from pnbody.integrators.encounters.close import COLLAPSED, FORCES, Close
from pnbody.integrators.encounters.contacts import Contacts
from pnbody.integrators.encounters.members import SUN, Members
from pnbody.integrators.encounters.sets import Sets, join
from pnbody.integrators.few import FewGravity, pull
from pnbody.integrators.kepler import MU
from pnbody.integrators.on_root import PAIRS_PER_STRIDE, StepsOnRoot
from pnbody.integrators.state import State
from pnbody.integrators.timestep import kepler_step, steady_step
from pnbody.integrators.wisdom_holman import jacobi
from pnbody.integrators.wisdom_holman.about_sun import AboutSun
from pnbody.integrators.wisdom_holman.approaches import list_near
from pnbody.integrators.wisdom_holman.heliocentric import drift, kick
from pnbody.integrators.wisdom_holman.jacobi import Jacobi, jacobi_step, modified_kicks, quiet_rate2
from pnbody.integrators.wisdom_holman.on_ranks import WisdomHolman
from pnbody.integrators.wisdom_holman.orbits import Orbits, trace_orbits
from pnbody.integrators.wisdom_holman.pericentres import plunging_distance

# The map's own variables. The sun's row has the centre of mass.
PLACE = Column("JacobiPlace", dtype="<i8")  # from the inside out
COORDINATES = Column("JacobiCoordinates", row=(3,), length=1)
VELOCITIES = Column("JacobiVelocities", row=(3,), velocity=1)


class Stride(NamedTuple):
    dt: float
    most: int
    accuracy: float
    may_halve: bool  # whether the clock would follow a need for a shorter step
    may_double: bool


class WisdomHolmanOnRoot(StepsOnRoot, WisdomHolman):
    restart_values = ("is_quiet", "mapped_step")
    restart_columns = (PLACE, COORDINATES, VELOCITIES)
    is_quiet = True  # whether the map in Jacobi coordinates has suited every step
    mapped_step = 0.0  # that its variables belong to

    def start(self, state: State) -> None:
        self.is_quiet, self.mapped_step = True, 0.0
        super().start(state)

    def comes_first(self, ids: np.ndarray) -> np.ndarray:
        return ids == self.sun.id

    def take_over(self, state: State) -> None:
        self._take_stock(state)
        super().take_over(state)
        if self.world.is_root:
            count, gravity = len(state.bodies), self.model.gravity
            members = Members.of(state.bodies, gravity.G, gravity.law, SUN)._replace(mu=self._gravity.mu)
            self._orbits = Orbits.of(members, state.acceleration, self.rule.accuracy)
            self._pairs = np.empty((count * self._gravity.sources, 2), np.int64)
            self._sets = Sets.with_room(count, len(self._pairs))
            self._close = Close.of(self.contacts, np.ones(count, bool), self.rule.accuracy)
            self._near = AboutSun.beside(members, self._sets)

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        whole, follows = clock.whole_steps(end, most), not self.setup.dt
        dt = clock.dt if whole else clock.next_time(end) - clock.now
        stride = Stride(float(dt), whole or 1, self.rule.accuracy, follows, follows and dt < clock.longest)
        steps, members = self._take(state, clock, stride)
        self.evaluations += steps
        clock.tick(clock.now + steps * dt, steps)
        self._record(state, members, clock, float(dt))

    def side_step(self, copy: State, clock: Clock, dt: float) -> None:
        other = WisdomHolmanOnRoot(self.setup)
        other.is_quiet = self.is_quiet
        other.take_over(copy)
        other._take(copy, clock, Stride(dt, 1, self.rule.accuracy, False, False))

    def _take(self, state: State, clock: Clock, stride: Stride) -> tuple[int, Members | None]:
        """Return the count of steps, of which only the last can have collisions; and rank 0's tables."""
        self.contacts.total[0] = 0

        def work() -> tuple[int, float, bool, int]:
            steps, needed, is_quiet = self._quietly(state, stride) if self.is_quiet else (0, math.inf, False)
            if not steps:
                tables = self._orbits, self._sets, self._close, self._near, self._gravity, self._pairs
                steps, needed = _heliocentric_steps(*tables, stride)
            _set_forces(self._orbits, self._gravity, state.forces.potential)
            return steps, needed, is_quiet, int(self._close.tallies[COLLAPSED])

        steps, self._needed, self.is_quiet, collapsed = self._on_root(work)
        self.mapped_step, members = stride.dt, self._orbits.members if self.world.is_root else None
        self._refuse_failure(clock.now + (steps - 1) * Fraction(stride.dt), stride.dt, collapsed)
        self._drop_absorbed(state, members)
        return steps, members

    def _quietly(self, state: State, stride: Stride) -> tuple[int, float, bool]:
        """As many steps as the map suits. On rank 0 alone."""
        members, (place, *variables) = self._orbits.members, state.carried.values()
        tables, is_mapped = (self._orbits, self._gravity), stride.dt == self.mapped_step
        rows = np.argsort(place)[1:] if is_mapped else jacobi.inside_out(members)
        mapping, looking = Jacobi.of(members, rows), (self.contacts, self._pairs)
        if is_mapped:
            mapping.table[:MU, : len(rows)] = np.hstack([column[rows] for column in variables]).T
            mapping.centre[:] = [column[SUN] for column in variables]
        else:
            jacobi.from_members(mapping, members)
            for dt in (-stride.dt, stride.dt):
                if not _jacobi_steps(mapping, *tables, *looking, stride._replace(dt=dt, most=0))[2]:
                    return 0, math.inf, False
            jacobi.correct(mapping, *tables, stride.dt, True)
        steps, needed, is_quiet = _jacobi_steps(mapping, *tables, *looking, stride)
        place[SUN], place[rows] = -1, np.arange(len(rows))
        for column, centre, own in zip(
            variables, mapping.centre, np.split(mapping.table[:MU], 2), strict=True
        ):
            column[SUN], column[rows] = centre, own.T[: len(rows)]
        if steps:
            jacobi.correct(mapping, *tables, stride.dt, False)
            jacobi.to_members(mapping, members)
        return steps, needed, is_quiet


@inlined
def _changes_step(stride: Stride, needed: float) -> bool:
    limit = steady_step(needed, stride.dt)
    return (stride.may_halve and limit < stride.dt) or (stride.may_double and limit > stride.dt)


@kernel
def _jacobi_steps(
    mapping: Jacobi,
    orbits: Orbits,
    gravity: FewGravity,
    contacts: Contacts,
    pairs: np.ndarray,
    stride: Stride,
) -> tuple[int, float, bool]:
    """Return their count, the step needed at the last one's start, and whether the map suits one more."""
    steps, needed, inner = 0, np.inf, plunging_distance(gravity.mu[SUN], stride.dt)
    modified_kicks(mapping, orbits, gravity, stride.dt)
    while True:
        rate2 = quiet_rate2(mapping, orbits, contacts, gravity.sources, pairs, stride.dt, inner)
        if math.isnan(rate2) or steps == stride.most or (steps and _changes_step(stride, needed)):
            return steps, needed, not math.isnan(rate2)
        jacobi_step(mapping, orbits, gravity, stride.dt)
        steps, needed = steps + 1, kepler_step(rate2, stride.accuracy)


@kernel
def _heliocentric_steps(
    orbits: Orbits,
    sets: Sets,
    close: Close,
    near: AboutSun,
    gravity: FewGravity,
    pairs: np.ndarray,
    stride: Stride,
) -> tuple[int, float]:
    """Return their count, and the step needed at the last one's start. A collision ends them."""
    members, dt, steps = orbits.members, stride.dt, 0
    close.tallies[FORCES] = 0
    while True:
        trace_orbits(orbits, close.contacts, dt)
        found = list_near(orbits.paths, gravity.sources, members.mu[SUN], dt, pairs)
        join(sets, pairs[:found], members.mass, orbits.needs_a_set)
        kick(orbits, sets, dt / 2)
        needed = kepler_step(drift(orbits, sets, close, near, dt, gravity.sources), stride.accuracy)
        for i in range(gravity.sources if close.contacts.total[0] else 0):
            gravity.columns.mass[i] = members.mu[i]
        pull(gravity, members.position, None, orbits.acceleration, None)
        kick(orbits, sets, dt / 2)
        steps += 1
        is_eventful = close.contacts.total[0] or close.tallies[COLLAPSED] or _changes_step(stride, needed)
        if is_eventful or steps == stride.most or close.tallies[FORCES] > PAIRS_PER_STRIDE:
            return steps, needed


@kernel
def _set_forces(orbits: Orbits, gravity: FewGravity, potential: np.ndarray) -> None:
    pull(gravity, orbits.members.position, None, orbits.acceleration, potential)
