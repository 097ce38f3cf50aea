"""The integrators with a given step. All bodies share it, and end it at the same time.

Each is written once. Python drives it for a `State` on any number of ranks, and numba compiles it for a few
bodies. A new one is a function here, a line in `SCHEMES`, and its name in `settings.INTEGRATORS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from pnbody.integrators.moves import move, update_forces
from pnbody.kernels.compiling import either


@either
def leapfrog(state: Any, dt: float, gravity: Any) -> None:
    """Kick, drift, kick: second order, symplectic, one force evaluation."""
    move(state.velocity, state.velocity, state.acceleration, dt / 2)
    move(state.position, state.position, state.velocity, dt)
    update_forces(state, gravity, dt)
    move(state.velocity, state.velocity, state.acceleration, dt / 2)


@either
def euler(state: Any, dt: float, gravity: Any) -> None:
    """Both updates from the old state: first order, and an orbit gains energy at every step."""
    move(state.position, state.position, state.velocity, dt)
    move(state.velocity, state.velocity, state.acceleration, dt)
    update_forces(state, gravity, dt)


@either
def symplectic_euler(state: Any, dt: float, gravity: Any) -> None:
    """Kick, then drift with the new velocity: first order, but its energy error stays bounded."""
    move(state.velocity, state.velocity, state.acceleration, dt)
    move(state.position, state.position, state.velocity, dt)
    update_forces(state, gravity, dt)


@either
def rk4(state: Any, dt: float, gravity: Any) -> None:
    """The classical Runge-Kutta method: fourth order, four force evaluations, and a steady drift."""
    spare = state.spare
    old_position, new_position, old_velocity, new_velocity = spare[0], spare[1], spare[2], spare[3]
    for number, start in enumerate((state.position, state.position, state.velocity, state.velocity)):
        move(spare[number], start, start, 0.0)
    for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0)):
        move(new_position, new_position, state.velocity, weight * dt)
        move(new_velocity, new_velocity, state.acceleration, weight * dt)
        move(state.position, old_position, state.velocity, reach * dt)
        move(state.velocity, old_velocity, state.acceleration, reach * dt)
        update_forces(state, gravity, reach * dt)
    move(state.position, new_position, state.velocity, dt / 6)
    move(state.velocity, new_velocity, state.acceleration, dt / 6)
    update_forces(state, gravity, dt)


class Scheme(NamedTuple):
    step: Callable[[Any, float, Any], None]
    evaluations: int  # of the forces, in a step


SCHEMES = {
    "leapfrog": Scheme(leapfrog, 1),
    "euler": Scheme(euler, 1),
    "symplectic-euler": Scheme(symplectic_euler, 1),
    "rk4": Scheme(rk4, 4),
}
