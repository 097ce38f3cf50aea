"""From bodies to accelerations and potentials."""

from pnbody.gravity.forces import PHASES, Effort, Forces, migrate
from pnbody.gravity.solver import Gravity, choose_method
from pnbody.gravity.spacing import spacing

__all__ = ["PHASES", "Effort", "Forces", "Gravity", "choose_method", "migrate", "spacing"]
