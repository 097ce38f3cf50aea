"""The steps of the `adaptive` integrator. One is cut short to land on each snapshot. All is collective."""

import math
from fractions import Fraction

from pnbody.clock import Clock, collapse
from pnbody.formats.contents import Memory
from pnbody.integrators.radau import Radau, coming_radau_step, radau_steps
from pnbody.integrators.state import State
from pnbody.stepping.compiled import StepsOnRoot

SHORTEST = 2.0**-56  # of the clock's longest step: a pass so close costs all the energy's digits
LONGEST = 16  # of the clock's longest steps, where neither an end nor a snapshot is ahead
CARRIED = ("position_low", "velocity_low", "change")


class AdaptiveSteps(StepsOnRoot):
    evaluations_per_step = 32
    stops_anywhere = True

    def adopt(self, state: State) -> None:
        super().adopt(state)
        self._radau = Radau.of(len(state.bodies))

    def memory(self) -> Memory:
        values = super().memory().values | {"last_step": self.world.broadcast(float(self._radau.times[2]))}
        columns = {name: getattr(self._radau, name) for name in CARRIED}
        return Memory(values, columns | {"change": columns["change"].reshape(-1, 21)})

    def recall(self, state: State, memory: Memory) -> None:
        super().recall(state, memory)
        self._radau.times[2] = memory.values["last_step"]
        for name in CARRIED:
            getattr(self._radau, name).flat = self._route.send(memory.columns[name])

    def prepare(self, state: State, clock: Clock, end: Fraction | None) -> None:
        """Nothing: a step in a field is judged afterwards."""

    def coming_step(self, clock: Clock, end: Fraction | None) -> float:
        target = clock.next_stop(end)
        natural = self._on_root(lambda: coming_radau_step(self._few, self._masses, self._radau))
        return min(natural, float(LONGEST * clock.longest if target is None else target - clock.now))

    def snapshots_in_next_step(self, clock: Clock, end: Fraction | None) -> list[Fraction]:
        return []

    def advance(self, state: State, clock: Clock, end: Fraction | None, most: int) -> None:
        target, longest = clock.next_stop(end), math.inf
        if target is None:
            target, longest = clock.now + 2 * most * LONGEST * clock.longest, float(LONGEST * clock.longest)
        radau = self._radau

        def work() -> tuple[int, Fraction, int]:
            radau.evaluations[0] = self.evaluations
            steps = self._steps(clock, target - clock.now, most, longest)
            return steps, radau.left(), int(radau.evaluations[0])

        steps, left, self.evaluations = self._on_root(work)
        if steps < most and left:
            raise collapse(target - left, SHORTEST * float(clock.longest))
        clock.tick(target - left, steps)

    def _steps(self, clock: Clock, span: Fraction, most: int, longest: float) -> int:
        """On rank 0 alone."""
        self._radau.aim(span)
        return radau_steps(
            self._few, self._masses, self._radau, most, SHORTEST * float(clock.longest), longest
        )
