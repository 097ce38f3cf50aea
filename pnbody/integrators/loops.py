"""Runs of equal steps for a few bodies, compiled for each scheme."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pnbody.integrators.few import Few, Masses, pull
from pnbody.integrators.schemes import SCHEMES
from pnbody.integrators.step_rule import SHARED, braked, foreseen, hardest_kick, own_rates, step_of
from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.encounters import describe, fastest_of_few


class Rule(NamedTuple):
    """What the loop needs to see, after each step, whether the clock would change the step."""

    dt: float  # the clock's, which a last step may fall short of
    doubles_above: float  # the limit at which it would double; infinite for the longest step
    phase: int  # 1 if an odd number of such steps have gone by
    energy: float  # that errors are measured against
    allowed: float  # the change of energy in a step
    mass: np.ndarray
    ceiling: np.ndarray  # scratch, as `own_rates` and `describe` fill them
    rows: np.ndarray


@cache
def loop_of(name: str) -> Any:
    scheme = SCHEMES[name].step

    def loop(
        few: Few, masses: Masses, dt: float, most: int, rule: Rule | None, safe: float, braking: float
    ) -> tuple:
        """Take `most` steps, or fewer under a rule. Return their count, its limit, `safe` and `braking`."""
        limit, steps = math.inf, 0
        if rule is not None:
            pull(masses, few.position, None, few.acceleration, few.potential)
        while steps < most:
            before = _energy(few, rule)
            scheme(few, dt, masses)
            steps += 1
            if rule is not None:
                rate, kick = _needs(few, masses, rule)
                was_safe, safe = safe, step_of(rate, kick, rule.energy)
                ahead, change = foreseen(safe, was_safe, dt), _energy(few, rule) - before
                limit, braking = braked(braking, ahead, rule.dt, change, rule.allowed, kick)
                if not limit >= rule.dt or (limit >= rule.doubles_above and (rule.phase + steps) % 2 == 0):
                    break
        pull(masses, few.position, None, few.acceleration, few.potential)
        return steps, limit, safe, braking

    loop.__qualname__ = scheme.__name__  # which names its file in the cache
    return kernel(loop)


@inlined
def _needs(few: Few, masses: Masses, rule: Rule) -> tuple[float, float]:
    """As `step_rule.needs`. It also sets the potentials."""
    tide = pull(masses, few.position, None, few.acceleration, few.potential)
    rate = own_rates(few.acceleration, few.potential, masses.softening, tide, rule.ceiling)
    describe(
        few.position, few.velocity, few.acceleration, masses.mu, masses.softening, rule.ceiling, rule.rows
    )
    return fastest_of_few(SHARED, rule.rows, rate), hardest_kick(rule.mass, few.acceleration)


@inlined
def _energy(few: Few, rule: Rule | None) -> float:
    energy = 0.0
    if rule is not None:
        for i in range(len(rule.mass)):
            u, v, w = few.velocity[i, 0], few.velocity[i, 1], few.velocity[i, 2]
            energy += 0.5 * rule.mass[i] * (u * u + v * v + w * w + few.potential[i])
    return energy
