"""What an integrator advances. Between steps, the forces are those at the bodies' positions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity import Forces

# The forces on the bodies. The forces of the step before tell the tree how much error it may make.
Gravity = Callable[[Bodies, Forces], Forces]


@dataclass
class State:
    bodies: Bodies
    forces: Forces

    def copy(self) -> "State":
        """A state that can be advanced without changing this one. Forces are replaced, never changed."""
        return State(self.bodies.map(np.copy), self.forces)
