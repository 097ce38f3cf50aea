"""What an integrator advances. Between steps, the forces are those at the bodies' positions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity import Forces, Guide

# The forces on the bodies. The guide from the step before tells the tree how much error it may make.
Gravity = Callable[[Bodies, Guide | None], Forces]


@dataclass
class State:
    bodies: Bodies
    forces: Forces

    def update_forces(self, gravity: Gravity) -> None:
        guide = self.forces.guide
        del self.forces  # their memory serves the new ones
        self.forces = gravity(self.bodies, guide)

    def copy(self) -> "State":
        """A state to advance without changing this one. A step replaces the forces, so they are shared."""
        return State(self.bodies.map(np.copy), self.forces)
