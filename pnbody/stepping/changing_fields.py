"""Whether a step resolves a field that changes in time. No gradient tells that, so the field is asked."""

import numpy as np

from pnbody.bodies import lengths
from pnbody.clock import Clock
from pnbody.fields.outside import Outside
from pnbody.integrators.state import State

PHASE = 0.05  # the most ω dt for a field that goes as sin(ω t): 125 steps in a period
INSIDE = (3 - 5**0.5) / 2  # of the step: the golden section, which no period can alias with the step's end
SHORTEST = 2.0**-24  # of the clock's longest step: no step resolves a field that jumps


def is_resolved(outside: Outside | None, state: State, clock: Clock, time: float, dt: float) -> bool:
    """Whether the pull, where each body is now, stays near a straight line from `time` for `dt`. Collective.

    No time beyond the step is tried: a table of the field may end with the run.
    """
    if not (outside and outside.has_functions) or dt <= SHORTEST * clock.longest:
        return True
    start, inside, end = (outside.at(state.position, time + s * dt).acceleration for s in (0, INSIDE, 1))
    bend = lengths(start + INSIDE * (end - start) - inside) / (INSIDE * (1 - INSIDE) / 2)
    pull = lengths(state.acceleration - start) + np.max([*map(lengths, (start, inside, end))], axis=0)
    if not outside.world.sum((bend > PHASE**2 * pull).any()):
        return True
    # A random force bends at any step, and is no function of the time.
    return bool(outside.world.sum((outside.at(state.position, time).acceleration != start).any()))
