"""Runs of block steps for a few bodies, compiled. They are the steps of `block.py`, by the same rules.

A kernel cannot allocate, so the recursion is a loop over a stack of parts. Part 0 is all the bodies, and each
other is a copy of the fast ones of the part before it. Their rows follow each other in one set of tables.
"""

import math
from fractions import Fraction
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.core.clock import MOST_HALVINGS, Clock, collapse
from pnbody.integrators.compiled import CompiledSteps, StepChoice, energy_of, must_change
from pnbody.integrators.few import FewGravity, FewState, pull
from pnbody.integrators.kick_drift import add_scaled, drift, kick
from pnbody.integrators.levels import AHEAD, TIMESTEP, common_step_of_few, count_under, extrapolate
from pnbody.integrators.on_root import PAIRS_PER_STRIDE
from pnbody.integrators.state import State
from pnbody.integrators.timestep import MOST_FAST, individual_steps_of_few, limited_by_energy, max_m_a2

TICKS = 1 << MOST_HALVINGS  # in a common step
# A part's rows and how many have mass; the ticks that it must take, those taken, and those of its step.
PART = np.dtype([(name, np.int64) for name in ("first", "stop", "sources", "span", "done", "step")])


class Stack(NamedTuple):
    parts: np.ndarray
    # With a row for each body of each part:
    few: FewState
    mu: np.ndarray
    softening: np.ndarray
    softening2: np.ndarray
    timesteps: np.ndarray
    outer: np.ndarray  # the pull of the slower bodies, as it was at their last step
    origin: np.ndarray  # its row in the part before
    no_offset: np.ndarray

    @classmethod
    def of(cls, gravity: FewGravity) -> Self:
        count = len(gravity.mu)
        rows, parts = math.ceil(count / (1 - MOST_FAST)), np.zeros(count + 1, PART)
        parts[0] = 0, count, gravity.sources, TICKS, 0, 0
        position, velocity, acceleration, outer, no_offset = np.zeros((5, rows, 3))
        few = FewState.of(position, velocity, acceleration, np.zeros(rows))
        columns = (np.resize(each, rows) for each in (gravity.mu, gravity.softening, gravity.softening2))
        return cls._make([parts, few, *columns, TIMESTEP.zeros(rows), outer, np.zeros(rows, int), no_offset])


class CompiledBlock(CompiledSteps):
    has_individual_steps = True
    restart_columns = (TIMESTEP,)

    def first_step(self, state: State, time: float) -> float:
        return self._scheme(self.setup).first_step(state, time)

    def start(self, state: State) -> None:
        """`first_step` has given each body its own."""
        self.take_over(state)

    def take_over(self, state: State) -> None:
        super().take_over(state)
        self._stack = Stack.of(self._gravity)
        ours = *self._stack.few[:-1], self._stack.timesteps
        theirs = *self._few[:-1], state.carried[TIMESTEP]
        self._twins = [(one[: len(other)], other) for one, other in zip(ours, theirs, strict=True)]

    def _take(self, clock: Clock, dt: float, most: int, choice: StepChoice | None) -> int:
        for ours, theirs in self._twins:
            ours[:] = theirs
        run = partial(_loop, self._stack, self._gravity, dt, most, choice)
        steps, self._limit, self.limiter, evaluations, has_collapsed = self._on_root(run)
        if has_collapsed:
            ticks = self.world.broadcast(int(self._stack.parts["done"].sum()))
            raise collapse(clock.now + Fraction(dt) * (steps + Fraction(ticks, TICKS)), dt / TICKS / 2)
        for ours, theirs in self._twins:
            theirs[:] = ours
        self.evaluations += evaluations
        return steps


@kernel
def _loop(stack: Stack, gravity: FewGravity, dt: float, most: int, choice: StepChoice) -> tuple:
    """Return the count of steps, the limit and the limiter, the evaluations, and whether a step collapsed."""
    few, count = _bodies(stack, 0), len(gravity.mu)
    steps, forces, limit, limiter = 0, 0, math.inf, choice.before[1]
    while steps < most and forces * count < PAIRS_PER_STRIDE:
        before = energy_of(few, choice)
        found = _common_step(stack, gravity, dt, choice)
        if not found:
            return steps, limit, limiter, 0.0, True
        steps, forces = steps + 1, forces + found
        safe, change = common_step_of_few(stack.timesteps[:count]), energy_of(few, choice) - before
        m_a2 = max_m_a2(choice.mass, few.acceleration)
        limit, limiter = limited_by_energy(
            choice.rule, limiter, safe, choice.dt, change, choice.allowed, m_a2
        )
        if must_change(choice, limit, steps):
            break
    return steps, limit, limiter, forces / count, False


@inlined
def _common_step(stack: Stack, gravity: FewGravity, dt: float, choice: StepChoice) -> int:
    """Return on how many bodies it found the force, or 0 if a step collapsed."""
    parts, at, tick, forces = stack.parts, 0, dt / TICKS, 0
    while True:
        fast = _choose_step(stack, at, tick)
        step = parts[at].step * tick
        if not step:
            return 0
        if fast:
            _split_off(stack, gravity, at, step)
        kick(_bodies(stack, at), step / 2)
        drift(_bodies(stack, at), step)
        if fast:
            at, forces = at + 1, forces + fast
            continue
        while True:  # a part's last step also ends the step of the part before it
            _end_step(stack, gravity, at, tick, fast > 0, choice)
            forces += parts[at].stop - parts[at].first
            if parts[at].done < parts[at].span:
                break
            parts[at].done = 0
            if at == 0:
                return forces
            at, fast = at - 1, 1


@inlined
def _choose_step(stack: Stack, at: int, tick: float) -> int:
    """The longest that starts here, halved until few bodies need less. Return how many do."""
    part = stack.parts[at]
    timesteps = stack.timesteps[part.first : part.stop]
    part.step = part.done & -part.done if part.done else part.span // 2 if at else part.span
    while True:
        fast = count_under(timesteps, part.step * tick)
        if fast <= MOST_FAST * len(timesteps):
            return fast
        part.step //= 2


@inlined
def _split_off(stack: Stack, gravity: FewGravity, at: int, dt: float) -> None:
    """Make the next part of this one's fast bodies, after their first kick from the slow ones."""
    part, inner, few = stack.parts[at], stack.parts[at + 1], stack.few
    inner.first, inner.stop, inner.sources, inner.span = part.stop, part.stop, 0, part.step
    for i in range(part.first, part.stop):
        if stack.timesteps[i, AHEAD] < dt:
            j = inner.stop
            inner.stop, inner.sources, stack.origin[j] = j + 1, inner.sources + (stack.mu[i] > 0), i
            for column in (stack.mu, stack.softening, stack.softening2):
                column[j] = column[i]
            for table in (few.position, few.velocity, stack.timesteps):
                _copy_row(table, i, j)
    _update_forces(stack, gravity, at + 1)
    for j in range(inner.first, inner.stop):
        for axis in range(3):
            slow_pull = few.acceleration[stack.origin[j], axis] - few.acceleration[j, axis]
            few.velocity[j, axis] += slow_pull * (dt / 2)
            stack.outer[j, axis] = stack.outer[stack.origin[j], axis] + slow_pull


@inlined
def _end_step(
    stack: Stack, gravity: FewGravity, at: int, tick: float, has_inner: bool, choice: StepChoice
) -> None:
    """Take back the fast bodies, kick, and find what each body needs next."""
    part, inner, few, bodies = stack.parts[at], stack.parts[at + 1], stack.few, _bodies(stack, at)
    dt, fast = part.step * tick, range(inner.first, inner.stop if has_inner else 0)
    for j in fast:
        _copy_row(few.position, j, stack.origin[j])
        _copy_row(few.velocity, j, stack.origin[j])
    _update_forces(stack, gravity, at)
    kick(bodies, dt / 2)
    for j in fast:
        for axis in range(3):
            few.velocity[stack.origin[j], axis] -= few.acceleration[j, axis] * (dt / 2)
    part.done += part.step
    if at == 0 or part.done < part.span:
        count = part.stop - part.first
        whole, needed, rows = few.spare[0, :count], choice.ceiling[:count], choice.rows[:count]
        add_scaled(whole, bodies.acceleration, stack.outer[part.first : part.stop], 1.0)
        individual_steps_of_few(
            bodies, _gravity(stack, gravity, at), whole, choice.rule.accuracy, rows, needed
        )
        extrapolate(stack.timesteps[part.first : part.stop], needed, dt)


@inlined
def _update_forces(stack: Stack, gravity: FewGravity, at: int) -> None:
    few = _bodies(stack, at)
    if at:  # an offset keeps it from the SIMD columns, which are those of all the bodies
        pull(_gravity(stack, gravity, at), few.position, stack.no_offset, few.acceleration, few.potential)
    else:
        pull(gravity, few.position, None, few.acceleration, few.potential)


@inlined
def _bodies(stack: Stack, at: int) -> FewState:
    few, rows = stack.few, slice(stack.parts[at].first, stack.parts[at].stop)
    return FewState(
        few.position[rows], few.velocity[rows], few.acceleration[rows], few.potential[rows], few.spare
    )


@inlined
def _gravity(stack: Stack, whole: FewGravity, at: int) -> FewGravity:
    part = stack.parts[at]
    rows = slice(part.first, part.stop)
    mu, softening, softening2 = stack.mu[rows], stack.softening[rows], stack.softening2[rows]
    return FewGravity(mu, softening, softening2, part.sources, whole.columns, whole.own, whole.unwanted)


@inlined
def _copy_row(table: np.ndarray, source: int, target: int) -> None:
    for place in range(table.shape[1]):
        table[target, place] = table[source, place]
