"""From bodies to accelerations and potentials."""

from pnbody.gravity.forces import PHASES, Effort, Forces, Guide, migrate
from pnbody.gravity.solver import Gravity
from pnbody.gravity.spacing import local_spacing

__all__ = ["PHASES", "Effort", "Forces", "Gravity", "Guide", "local_spacing", "migrate"]
