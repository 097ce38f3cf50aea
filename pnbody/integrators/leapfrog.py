"""The synchronized leapfrog: all bodies share one step, and end it at the same time."""

from pnbody.integrators.state import Gravity, State


def leapfrog(state: State, dt: float, gravity: Gravity) -> None:
    """Kick, drift, kick: second order, symplectic, one force evaluation."""
    state.bodies.velocity += state.forces.acceleration * (dt / 2)
    state.bodies.position += state.bodies.velocity * dt
    state.update_forces(gravity)
    state.bodies.velocity += state.forces.acceleration * (dt / 2)
