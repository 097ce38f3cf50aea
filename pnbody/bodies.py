"""One rank's share of the bodies, as columns with one row per body.

Ids are unique across ranks. Which rank holds a body, and in which row, changes no result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np


def _column(dtype: type, *shape: int) -> Any:
    return field(metadata={"dtype": dtype, "shape": shape})


@dataclass
class Bodies:
    position: np.ndarray = _column(np.float64, 3)
    velocity: np.ndarray = _column(np.float64, 3)
    mass: np.ndarray = _column(np.float64)
    id: np.ndarray = _column(np.uint64)
    type: np.ndarray = _column(np.uint8)  # GADGET's particle type, 0 to 5
    component: np.ndarray = _column(np.uint16)  # which of the run's systems the body came from
    softening: np.ndarray = _column(np.float64)  # Plummer length

    @classmethod
    def of(cls, position: Any, **given: Any) -> Self:
        """Copy the given columns. A single value stands for all rows; ids default to 1, 2, …, types to 1."""
        count = len(position)
        values = {"position": position, "id": np.arange(1, count + 1), "type": 1} | given
        columns = {f.name: np.zeros((count, *f.metadata["shape"]), f.metadata["dtype"]) for f in fields(cls)}
        for name, value in values.items():
            columns[name][...] = value
        return cls(**columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})

    def __len__(self) -> int:
        return len(self.mass)

    def rows(self, rows: Any) -> Self:
        """As numpy picks them: a slice gives a view."""
        return self.map(lambda column: column[rows])

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The bodies with `change` applied to every column."""
        return self.__class__(**{f.name: change(getattr(self, f.name)) for f in fields(self)})


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of each row, with bits that do not depend on how many rows there are."""
    x, y, z = vectors.T
    return np.sqrt(x * x + y * y + z * z)
