"""Runs of equal steps for a few bodies, compiled for each scheme."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pnbody.integrators.few import Few, Masses, pull
from pnbody.integrators.schemes import SCHEMES
from pnbody.integrators.step_rule import braked, find_extremes, longest_safe
from pnbody.kernels.compiling import inlined, kernel


class Rule(NamedTuple):
    """What the loop needs to see, after each step, whether the clock would change the step."""

    dt: float  # the clock's, which a last step may fall short of
    doubles_above: float  # the limit at which it would double; infinite for the longest step
    phase: int  # 1 if an odd number of such steps have gone by
    allowed: float  # the change of energy in a step
    mass: np.ndarray
    softening: np.ndarray
    extremes: np.ndarray  # scratch


@cache
def loop_of(name: str) -> Any:
    scheme = SCHEMES[name].step

    def loop(few: Few, masses: Masses, dt: float, most: int, rule: Rule | None, braking: float) -> tuple:
        """Take `most` steps, or fewer under a rule. Return their count, the rule's limit and the braking."""
        limit, steps = math.inf, 0
        if rule is not None:
            pull(masses, few.position, None, few.acceleration, few.potential)
        while steps < most:
            before = _energy(few, rule)
            scheme(few, dt, masses)
            steps += 1
            if rule is not None:
                tide = pull(masses, few.position, None, few.acceleration, few.potential)
                find_extremes(few.velocity, few.acceleration, few.potential, rule.softening, rule.extremes)
                safe, change = longest_safe(rule.extremes, tide), _energy(few, rule) - before
                limit, braking = braked(braking, safe, rule.dt, change, rule.allowed)
                if not limit >= rule.dt or (limit >= rule.doubles_above and (rule.phase + steps) % 2 == 0):
                    break
        pull(masses, few.position, None, few.acceleration, few.potential)
        return steps, limit, braking

    loop.__qualname__ = scheme.__name__  # which names its file in the cache
    return kernel(loop)


@inlined
def _energy(few: Few, rule: Rule | None) -> float:
    energy = 0.0
    if rule is not None:
        for i in range(len(rule.mass)):
            u, v, w = few.velocity[i, 0], few.velocity[i, 1], few.velocity[i, 2]
            energy += 0.5 * rule.mass[i] * (u * u + v * v + w * w + few.potential[i])
    return energy
