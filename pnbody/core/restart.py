"""The restart state: what a run needs besides its bodies, to go on with the same bits.

`Simulation.restart_state` gathers it, each integrator declares its own part, and a checkpoint stores it.
"""

from typing import Any, NamedTuple

import numpy as np

from pnbody.core.bodies import Column


class RestartState(NamedTuple):
    values: dict[str, Any]  # that JSON can hold, and the same on every rank
    columns: dict[Column, np.ndarray]  # with a row for each body
