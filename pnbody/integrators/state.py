"""What an integrator advances. Between steps, the forces are those at the bodies' positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pnbody.bodies import Bodies
from pnbody.gravity import Forces, Guide
from pnbody.integrators.few import SPARE_TABLES

# The forces on the bodies, some time into a step. The last guide tells the tree what error it may make.
Gravity = Callable[[Bodies, Guide | None, float], Forces]


@dataclass
class State:
    bodies: Bodies
    forces: Forces

    @property
    def position(self) -> np.ndarray:
        return self.bodies.position

    @property
    def velocity(self) -> np.ndarray:
        return self.bodies.velocity

    @property
    def acceleration(self) -> np.ndarray:
        return self.forces.acceleration

    @property
    def spare(self) -> np.ndarray:
        """Tables for a scheme to use within one step."""
        return np.empty((SPARE_TABLES, *self.position.shape))

    def keep(self, rows: np.ndarray) -> None:
        """Drop the other rows. Collective, since it also drops the route."""

        def kept(column: np.ndarray) -> np.ndarray:
            return column.take(rows, axis=0)

        self.bodies, self.forces = self.bodies.map(kept), replace(self.forces, route=None).map(kept)

    def copy(self) -> "State":
        """A state to advance without changing this one."""
        return State(self.bodies.map(np.copy), replace(self.forces).map(np.copy))
