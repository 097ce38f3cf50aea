"""The `adaptive` integrator in outside fields. The compiled step calls back to Python at each of its nodes.

No pair tells how fast a field will change, as when a body crosses a thin disc. So each step is also judged
afterwards, by the last term of its polynomial, and taken again if that is large (Rein and Spiegel 2015).
"""

import ctypes
import math
from fractions import Fraction

import numpy as np

from pnbody.clock import Clock
from pnbody.fields.outside import Pull, rates
from pnbody.formats.contents import Memory
from pnbody.integrators.radau import INNER, NODES, ONCE, PART_WAY, SCALES, STEP_FRACTION
from pnbody.integrators.state import State
from pnbody.stepping.adaptive import AdaptiveSteps

LAST_TERM = 1e-9  # of the acceleration, which leaves a step's error under round-off
LEAST_KEPT = 0.5  # a step is taken again if it should have been shorter than this part of itself
MOST_GROWTH = 2
SHORTEST_JUDGED = 2.0**-30  # of the clock's longest step: a field that jumps fails the test at any step


class AdaptiveInFields(AdaptiveSteps):
    books_fields = True
    _limit = math.inf

    def adopt(self, state: State) -> None:
        super().adopt(state)
        self.longest_stride, self._mass = 1, state.bodies.mass
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(self._add_at_node)
        self._radau = self._radau._replace(hook=ctypes.cast(self._callback, ctypes.c_void_p).value or 0)

    def memory(self) -> Memory:
        values, columns = super().memory()
        return Memory(values | {"limit": self._limit}, columns)

    def recall(self, state: State, memory: Memory) -> None:
        super().recall(state, memory)
        self._limit = memory.values["limit"]

    def coming_step(self, clock: Clock, end: Fraction | None) -> float:
        return min(super().coming_step(clock, end), self._limit)

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        assert self.outside
        super().advance(state, clock, end, 1)
        self._limit, booked = self.world.broadcast(
            (self._limit, self._booked) if self.world.is_root else None
        )
        self.outside.books += booked

    def _steps(self, clock: Clock, span: Fraction, most: int, longest: float) -> int:
        assert self.outside
        few, radau, floor = self._few, self._radau, SHORTEST_JUDGED * float(clock.longest)
        tables = (*few[:3], radau.position_low, radau.velocity_low, radau.change, radau.times)
        kept, self._now = [table.copy() for table in tables], float(clock.now)
        limit = min(self._limit, STEP_FRACTION * self.outside.time_scale)
        while True:
            self._nodes: dict[int, tuple[np.ndarray, Pull]] = {}
            self._failure: BaseException | None = None
            self._booked = np.zeros_like(self.outside.books)
            if not super()._steps(clock, span, 1, min(max(limit, floor), longest)):
                return 0
            if self._failure:
                raise self._failure
            dt = float(radau.times[2])
            due = dt * _growth(kept[2], radau.change)
            if not due < LEAST_KEPT * dt or dt <= floor:
                break
            limit = due
            for table, values in zip(tables, kept, strict=True):
                table[...] = values
        self._limit = max(min(due, MOST_GROWTH * max(dt, min(limit, due))), floor)
        few.acceleration[...] += self.outside.at(few.position, self._now + dt).acceleration
        self._booked = self._integrated(kept[0], kept[1], kept[2], dt)
        return 1

    def _add_at_node(self, node: int) -> None:
        assert self.outside
        offset, trial = self._few.spare[:2]
        try:
            position = self._few.position + offset
            pull = self.outside.at(position, self._now + NODES[node] * self._radau.times[2])
            self._nodes[node] = position, pull
            trial += pull.acceleration
        except BaseException as error:  # it cannot pass through compiled code
            self._failure = error

    def _integrated(
        self, position: np.ndarray, velocity: np.ndarray, pulled: np.ndarray, dt: float
    ) -> np.ndarray:
        """What the fields gave in the last step, by the step's own quadrature."""
        assert self.outside
        first = rates(self._mass, position, velocity, self.outside.at(position, self._now)).sum(axis=0)
        total = first.copy()
        for node, (place, pull) in self._nodes.items():
            moving = velocity + dt * (
                NODES[node] * pulled + (self._radau.change * PART_WAY[node]).sum(axis=2)
            )
            total += ONCE[node] * (rates(self._mass, place, moving, pull).sum(axis=0) - first)
        return total * dt


def _growth(first: np.ndarray, change: np.ndarray) -> float:
    """The factor on a step that would bring the last term of every body's polynomial to `LAST_TERM`."""
    term = abs((change * SCALES).sum(axis=2)).max(axis=1)
    size = abs(first[..., None] + change).max(axis=(1, 2))
    worst = float((term / np.where(size > 0, size, math.inf)).max())
    return (LAST_TERM / worst) ** (1 / INNER) if worst else math.inf
