"""What a force evaluation returns."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np

from pnbody.bodies import Bodies
from pnbody.parallel.routing import Route

PHASES = ("domains", "build", "exchange", "walk", "return")


class Census(NamedTuple):
    """The whole tree's counts, the same on any number of ranks. A tracer is in no cell that is counted."""

    interactions: int = 0  # pulls of a body or a cell, on a body or a cell
    cells: int = 0
    depth: int = 0  # levels below the root

    def per_pair(self, bodies: int) -> float:
        """The interactions as a share of the n (n - 1) of direct sums."""
        return self.interactions / max(bodies * (bodies - 1), 1)


@dataclass
class Effort:
    """What the evaluation cost this rank. Unlike the forces, it depends on the rank count."""

    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    work: float = 0.0  # interactions, counted in pair forces
    bodies: int = 0
    imported_cells: int = 0
    imported_bodies: int = 0
    census: Census = field(default_factory=Census)

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[phase] += time.perf_counter() - start


class Guide(NamedTuple):
    """What one evaluation of the tree tells the next about each body."""

    strength: np.ndarray  # sets the error allowed: |acceleration|, or the tree's part if less, or a floor
    cost: np.ndarray  # which balances the domains


@dataclass
class Forces:
    """The columns have one row for each body given, in the same order."""

    acceleration: np.ndarray
    potential: np.ndarray
    tide: float  # the largest G m / r³ between neighbours, over all ranks
    effort: Effort
    guide: Guide | None = None
    route: Route | None = None  # from these rows to the bodies' domains
    pace: np.ndarray | None = None  # the step that each body needs, with block steps: see `stepping.levels`

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Apply `change` to each column in place, so that no second copy of them all is held."""
        self.acceleration = change(self.acceleration)
        self.potential = change(self.potential)
        self.guide = self.guide and Guide(*map(change, self.guide))
        self.pace = None if self.pace is None else change(self.pace)
        return self


def migrate(bodies: Bodies, forces: Forces) -> tuple[Bodies, Forces]:
    """Move bodies to where their forces were computed, so that few have to travel next time. Collective.

    It changes and returns its arguments, a column at a time, so that no second copy of them is held.
    """
    if forces.route is not None and forces.guide is not None:
        send, forces.route = forces.route.send, None
        for column in fields(bodies):
            setattr(bodies, column.name, send(getattr(bodies, column.name)))
        forces.map(send)
    return bodies, forces
