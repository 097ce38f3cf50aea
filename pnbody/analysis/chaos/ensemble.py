"""Nudged copies of a system. Each takes its own steps, so it does not matter which others run beside it."""

import math
from collections.abc import Iterable

from pnbody.analysis.chaos.orbit import Orbit, SmallSystem
from pnbody.core.errors import RunError


class Ensemble:
    def __init__(self, system: SmallSystem, numbers: Iterable[int], spread: float) -> None:
        """The copies with these numbers, each `spread` from the original in sizes and speeds."""
        self.system, self.original = system, Orbit(system)
        self.copies = {
            number: Orbit(system, system.start + system.nudge(number, spread)) for number in numbers
        }
        self.crashed: set[int] = set()  # the copies that ended where two point masses met

    def advance(self, duration: float) -> None:
        self.original.advance(duration)
        for number, copy in self.copies.items():
            try:
                if number not in self.crashed:
                    copy.advance(duration)
            except RunError:
                self.crashed.add(number)

    def distance(self, number: int) -> float:
        """Of a copy from the original, in sizes and speeds."""
        if number in self.crashed:
            return math.nan
        return self.system.length(self.copies[number].state - self.original.state)
