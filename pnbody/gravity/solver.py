"""Gravity as a pure, collective function of the bodies, wherever they sit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.gravity.accuracy import Accuracy
from pnbody.gravity.direct import direct_forces
from pnbody.gravity.forces import Forces, Guide
from pnbody.gravity.tree import barnes_hut_forces, tree_forces
from pnbody.parallel.world import World
from pnbody.settings import Settings

MOST_FOR_DIRECT = 1000  # exact, and here still twice as fast as the tree
FEW_SOURCES, MOST_AMONG_FEW = 100, 20_000  # a planetary system, with its tracers
THETA = 0.5
ERROR_AT_THETA_1 = 0.04  # as a tolerance; it goes as theta²


def are_few(count: int, sources: int) -> bool:
    """Whether direct sums cost little, for this many bodies of which this many have mass."""
    return count <= MOST_FOR_DIRECT or (0 < sources <= FEW_SOURCES and count <= MOST_AMONG_FEW)


@dataclass(frozen=True)
class Gravity:
    world: World
    G: float
    method: str = "tree"
    tolerance: float = 1e-3
    theta: float | None = None  # for barnes-hut only
    kernel: str = "plummer"

    @classmethod
    def of(cls, world: World, G: float, settings: Settings, count: int, sources: int | None = None) -> Self:
        """What the settings ask for, for this many bodies on all ranks, and this many with mass."""
        method, theta = settings.gravity, settings.theta
        if method == "barnes-hut" or (method == "auto" and theta is not None):
            method, theta = "barnes-hut", THETA if theta is None else theta
        elif theta is not None:
            raise InputError(
                f"theta is for barnes-hut, and gravity is {method}. Leave out one of the two, "
                "on the command line or in the run file."
            )
        elif method == "auto":
            method = (
                "direct"
                if are_few(count, count if sources is None else sources) or settings.integrator == "adaptive"
                else "tree"
            )
        return cls(world, G, method, settings.tolerance, theta, settings.kernel or "plummer")

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.tolerance) if self.theta is None else Accuracy.textbook(float(self.theta))

    @property
    def error(self) -> float:
        """The relative error of a force, roughly."""
        if self.theta is not None:
            return ERROR_AT_THETA_1 * min(self.theta, 1) ** 2
        return self.tolerance if self.method == "tree" else 0.0

    def __call__(self, bodies: Bodies, guide: Guide | None = None) -> Forces:
        """The forces on the bodies. `guide` is that of the last result for the same rows. Collective."""
        G = float(self.G)
        if self.theta is not None:
            forces = barnes_hut_forces(self.world, bodies, G, self.kernel, self.accuracy, guide)
        elif self.method == "tree":
            forces = tree_forces(self.world, bodies, G, self.kernel, self.accuracy, guide)
        else:
            forces = direct_forces(self.world, bodies, G * bodies.mass, self.kernel)
        _refuse_infinite(self.world, bodies, forces)
        return forces


def _refuse_infinite(world: World, bodies: Bodies, forces: Forces) -> None:
    """Collective."""
    with np.errstate(all="ignore"):
        finite = np.isfinite(float(forces.potential.sum()) + float(forces.acceleration.sum()))
    if world.minimum(int(finite)):
        return
    bad = ~(np.isfinite(forces.potential) & np.isfinite(forces.acceleration).all(axis=1))
    culprits = _lowest_ids(world, bodies, bad)
    if not culprits:
        return
    first, place = culprits[0]
    there = (bodies.position == place).all(axis=1) & (bodies.id != first)
    if partners := _lowest_ids(world, bodies, there & (bodies.mass > 0)):
        raise InputError(
            f"bodies {first} and {partners[0][0]} are both at {tuple(place)} with no softening, so the force"
            " between them is infinite. Move or remove one, or give a softening."
        )
    raise InputError(f"the force on body {first} is too large for float64. Give a softening, or other units.")


def _lowest_ids(world: World, bodies: Bodies, chosen: np.ndarray) -> list[tuple[int, list[float]]]:
    """The id and position of each rank's chosen body of lowest id, in id order. Collective."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(bodies.id[rows])[:1]]
    mine = list(zip(bodies.id[rows].tolist(), bodies.position[rows].tolist(), strict=True))
    return sorted(body for listed in world.collect(mine) for body in listed)
