"""What a scheme is made of. Each move is given for a `State` in Python, and for `Few` in compiled code."""

from typing import Any

import numpy as np

from pnbody.integrators.few import Few, Masses, pull
from pnbody.integrators.state import Gravity, State
from pnbody.kernels.compiling import compiled_form


def move(result: np.ndarray, start: np.ndarray, rate: np.ndarray, dt: float) -> None:
    """result = start + rate dt"""
    np.add(start, rate * dt, out=result)


@compiled_form(move)
def _move(result: Any, start: Any, rate: Any, dt: Any) -> None:
    for i in range(len(result)):
        for axis in range(3):
            result[i, axis] = start[i, axis] + rate[i, axis] * dt


def update_forces(state: State, gravity: Gravity, elapsed: float) -> None:
    """At the bodies' present places, which are those of a time `elapsed` into the step."""
    guide = state.forces.guide
    del state.forces  # their memory serves the new ones
    state.forces = gravity(state.bodies, guide, elapsed)


@compiled_form(update_forces)
def _update_forces(state: Few, gravity: Masses, elapsed: float) -> None:
    pull(gravity, state.position, None, state.acceleration, None)
