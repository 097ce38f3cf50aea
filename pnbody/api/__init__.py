"""What `import pnbody` offers. docs/python.md is its reference."""

from pnbody.api.forces import accelerations, potentials
from pnbody.api.simulation import Simulation
from pnbody.api.system import System, read

__all__ = ["Simulation", "System", "accelerations", "potentials", "read"]
