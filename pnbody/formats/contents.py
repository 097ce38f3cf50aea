"""What a file of bodies holds. All but `bodies` is the same on every rank."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pnbody.bodies import Bodies
from pnbody.units import Units


@dataclass
class Contents:
    bodies: Bodies  # this rank's share, in file order
    time: float
    units: Units
    units_declared: bool  # by the file; otherwise they are assumed from its format
    has_softening: bool  # otherwise the bodies' softenings are 0
    components: list[str]  # the names that `bodies.component` indexes
    format: str
    notes: tuple[str, ...] = ()  # sentences for the summary, on how the file was read
    cosmology: str | None = None  # if it is a cosmological snapshot, which no run takes: what shows that
    kernel: str | None = None  # that the softenings are meant for, if the file says


class Memory(NamedTuple):
    """What a run needs besides its bodies, to go on with the same bits."""

    values: dict[str, Any]  # that JSON can hold, and the same on every rank
    columns: dict[str, np.ndarray]  # with a row for each body, under the names of `layout.DATASETS`
