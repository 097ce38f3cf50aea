"""Poisson's equation for King's lowered isothermal sphere, with W = Ψ / σ² and x in core radii."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from pnbody.models.parts import Profile

START = 1e-6  # an x so far inside the core that the density is the centre's


class Solution(NamedTuple):
    tidal_radius: float
    depth: Profile


def density(W: np.ndarray | float) -> np.ndarray:
    """The integral of e^(W − v²/2σ²) − 1 over the bound velocities, but for a constant factor."""
    from scipy.special import gammainc

    return np.exp(W) * gammainc(5 / 2, np.maximum(W, 0))


@cache
def solved(W0: float) -> Solution:
    from scipy.integrate import solve_ivp

    central = density(W0)

    # The state is the fall from W0 and its slope, which keep their digits in the core.
    def slopes(log_x: float, state: np.ndarray) -> list[float]:
        fall, slope = state
        return [slope, 9 * math.exp(2 * log_x) * density(W0 - fall) / central - slope]

    def edge(log_x: float, state: np.ndarray) -> float:
        return W0 - state[0]

    edge.terminal = True  # type: ignore[attr-defined]
    span, first = (math.log(START), math.inf), [1.5 * START**2, 3 * START**2]
    found = solve_ivp(slopes, span, first, "DOP853", dense_output=True, events=edge, rtol=1e-11, atol=0)
    return Solution(math.exp(found.t[-1]), lambda x: W0 - found.sol(np.log(x))[0])
