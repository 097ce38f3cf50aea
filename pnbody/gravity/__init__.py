"""From bodies to accelerations and potentials."""

from pnbody.gravity.forces import PHASES, Effort, Forces, Guide, migrate
from pnbody.gravity.solver import Gravity, choose_method
from pnbody.gravity.spacing import spacing

__all__ = ["PHASES", "Effort", "Forces", "Gravity", "Guide", "choose_method", "migrate", "spacing"]
