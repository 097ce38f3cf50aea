"""Individual steps, by splitting the Hamiltonian (Pelupessy et al. 2012; Springel et al. 2021, §4.2).

A set of bodies takes a leapfrog step, but the pairs within its fast part are left out of the kicks. That part
takes two half steps on its own in place of a drift, and splits again. Every kick is pairwise, so momentum is
conserved, and a short step sees only its own bodies. All is collective.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from pnbody.bodies import Bodies
from pnbody.clock import MOST_HALVINGS, Clock, collapse
from pnbody.gravity import Forces, Gravity, Guide
from pnbody.gravity.solver import MOST_FOR_DIRECT
from pnbody.integrators.moves import move
from pnbody.integrators.state import State
from pnbody.integrators.step_rule import braked, hardest_kick
from pnbody.parallel.pool import Pool
from pnbody.parallel.world import World
from pnbody.stepping.changing_fields import is_resolved
from pnbody.stepping.levels import MOST_FAST, common_step, own_steps, set_pace
from pnbody.stepping.shared import Stepper

MOST_COPIED = 300  # bodies: so few are copied to every rank, and their steps need no messages


@dataclass
class Level:
    """Bodies with the forces among themselves."""

    state: State
    gravity: Gravity
    count: int  # on all its ranks
    outer: np.ndarray | float = 0.0  # the pull of the slower bodies, as it was at their last step
    is_part: bool = False  # whether there are any slower bodies
    depth: int = 0
    own: slice = field(default_factory=lambda: slice(None))  # the rows that this rank put in


class BlockSteps(Stepper):
    settles_collisions = True

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        time = clock.next_time(end)
        self._begin(state, clock, float(time - clock.now), is_real=True)
        clock.tick(time)

    def side_step(self, state: State, clock: Clock, dt: float) -> State:
        copy, evaluations = state.copy(), self.evaluations
        self._begin(copy, clock, dt, is_real=False)
        self.evaluations = evaluations
        return copy

    def follow(self, state: State, clock: Clock, change: float, allowed: float) -> None:
        if not self.settings.dt:
            safe = common_step(self.world, state)
            kick = float(self.world.maximum(hardest_kick(state.bodies.mass, state.acceleration)))
            limit, self.braking = braked(self.braking, safe, float(clock.dt), change, allowed, kick)
            clock.follow(limit)

    def _begin(self, state: State, clock: Clock, dt: float, is_real: bool) -> None:
        self._clock, self._is_real = clock, is_real
        self._count = int(self.world.sum(len(state.bodies)))
        self._step(Level(state, self.dynamics.gravity, self._count), 0.0, dt)

    def _step(self, level: Level, elapsed: float, dt: float) -> None:
        """From `elapsed` after the clock's time."""
        if level.depth > MOST_HALVINGS:
            raise collapse(self._clock.now + Fraction(elapsed), dt)
        time = self.dynamics.time + elapsed
        is_unprepared = self.settings.dt and not level.is_part
        if is_unprepared and not is_resolved(self.outside, level.state, self._clock, time, dt):
            return self._half_steps(level, elapsed, dt)
        state, world, is_fast = level.state, level.gravity.world, self._are_fast(level, elapsed, dt)
        fast = int(world.sum(np.count_nonzero(is_fast)))
        if fast > MOST_FAST * level.count:
            return self._half_steps(level, elapsed, dt)

        rows = np.flatnonzero(is_fast)
        inner = self._inner(level, rows, fast, elapsed, dt) if fast else None
        move(state.velocity, state.velocity, state.acceleration, dt / 2)
        move(state.position, state.position, state.velocity, dt)
        if inner:
            self._half_steps(inner, elapsed, dt)
            rows = self._take_back(level, rows, inner)
        guide, pace = state.forces.guide, state.forces.pace
        del state.forces  # their memory serves the new ones
        state.forces = self._forces_among(state.bodies, level.count, guide, elapsed + dt, level.gravity)
        if level.is_part:
            _keep_strength(state.forces, guide)
        move(state.velocity, state.velocity, state.acceleration, dt / 2)
        if inner:
            state.velocity[rows] -= inner.state.acceleration[inner.own] * (dt / 2)
        assert pace is not None
        set_pace(world, state, self.dynamics, time + dt, level.outer, (pace, dt))

    def _half_steps(self, level: Level, elapsed: float, dt: float) -> None:
        level.depth += 1
        self._step(level, elapsed, dt / 2)
        self._step(level, elapsed + dt / 2, dt / 2)
        level.depth -= 1

    def _are_fast(self, level: Level, elapsed: float, dt: float) -> np.ndarray:
        """Which bodies need a shorter step. Collisions are settled where their bodies need none."""
        ids, is_fast = level.state.bodies.id, own_steps(level.state) < dt
        if self.collisions is None:
            return is_fast

        def afresh(bodies: Bodies, *_: object) -> Forces:
            forces = self._forces_among(bodies, level.count, None, elapsed, level.gravity)
            forces.pace = level.state.forces.pace
            return forces

        exact = afresh if level.gravity.method == "direct" else None
        is_fast = self.collisions.among(level.state, is_fast, self._clock, elapsed, dt, self._is_real, exact)
        return is_fast[_forget_merged(level, ids)]

    def _inner(self, level: Level, rows: np.ndarray, count: int, elapsed: float, dt: float) -> Level:
        """The fast part on its own, after its first kick from the slow part."""
        state, gravity, own = level.state, level.gravity, slice(None)
        bodies = state.bodies.rows(rows)
        columns = state.acceleration, np.broadcast_to(level.outer, state.position.shape), state.forces.pace
        pull, outer, pace = (np.asarray(column)[rows] for column in columns)
        if count <= MOST_FOR_DIRECT:
            gravity = replace(gravity, method="direct", theta=None)
        if count <= MOST_COPIED and gravity.world.size > 1 and self.collisions is None:
            pool, gravity = Pool(gravity.world, len(rows)), replace(gravity, world=World.alone())
            bodies, own = bodies.map(pool.joined), pool.own
            pull, outer, pace = map(pool.joined, (pull, outer, pace))
        guide = state.forces.guide if gravity.method != "direct" else None
        guide = guide and Guide(*(column[rows] for column in guide))
        forces = self._forces_among(bodies, count, guide, elapsed, gravity)
        _keep_strength(forces, guide)
        forces.pace, slow_pull = pace, pull - forces.acceleration
        move(bodies.velocity, bodies.velocity, slow_pull, dt / 2)
        return Level(State(bodies, forces), gravity, count, outer + slow_pull, True, level.depth, own)

    def _take_back(self, level: Level, rows: np.ndarray, inner: Level) -> np.ndarray:
        """Put the fast part back in its rows, and return those. Some of its bodies may have merged."""
        state, bodies = level.state, inner.state.bodies
        if self.collisions:
            ids = state.bodies.id
            gone = rows[~np.isin(ids[rows], bodies.id)]
            if self.world.sum(len(gone)):
                state.keep(np.delete(np.arange(len(ids)), gone))
                _forget_merged(level, ids)
                rows = np.flatnonzero(np.isin(state.bodies.id, bodies.id))
            state.bodies.mass[rows] = bodies.mass
        state.position[rows], state.velocity[rows] = bodies.position[inner.own], bodies.velocity[inner.own]
        return rows

    def _forces_among(
        self, bodies: Bodies, count: int, guide: Guide | None, elapsed: float, gravity: Gravity
    ) -> Forces:
        self.evaluations += count / self._count
        return self.dynamics.forces(bodies, guide, elapsed, gravity)


def _keep_strength(forces: Forces, guide: Guide | None) -> None:
    """The tree's errors are measured against a body's whole acceleration, not that from a part."""
    if guide and forces.guide:
        forces.guide = forces.guide._replace(strength=guide.strength)


def _forget_merged(level: Level, ids: np.ndarray) -> np.ndarray | slice:
    """Which of the bodies that had these ids are left."""
    bodies = level.state.bodies
    level.count = int(level.gravity.world.sum(len(bodies)))
    kept = slice(None) if len(bodies) == len(ids) else np.isin(ids, bodies.id)
    level.outer = np.broadcast_to(level.outer, (len(ids), 3))[kept]
    return kept
