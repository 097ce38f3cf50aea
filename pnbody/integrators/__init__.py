"""Ways to advance the bodies in time. Each is an `Integrator` in a file here, and a line in `INTEGRATORS`."""

from typing import TYPE_CHECKING

from pnbody.core.tables import Table

if TYPE_CHECKING:
    from pnbody.integrators.integrator import Integrator

INTEGRATORS: "Table[type[Integrator]]" = Table(
    __name__,
    {
        "leapfrog": "schemes:Leapfrog",
        "block": "block:Block",
        "adaptive": "adaptive:Adaptive",
        "wisdom-holman": "wisdom_holman.on_ranks:WisdomHolman",
        "p3t": "p3t.on_ranks:P3T",
        "euler": "schemes:Euler",
        "symplectic-euler": "schemes:SymplecticEuler",
        "rk4": "schemes:RungeKutta",
    },
)
