"""Tilting, moving and boosting bodies in place, with the same bits however the rows are shared out."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.models.parts import Body, Placed, Vector
from pnbody.parallel.reductions import finish_sums, unrounded
from pnbody.parallel.world import World


def centre(part: Body | Placed, host: Body | None = None) -> Vector:
    """Its position and velocity, as six numbers. Parts are concentric where these are equal."""
    own = np.array([*part.position, *part.velocity], float)
    return tuple((own + centre(host) if host else own).tolist())


def move(bodies: Bodies, change: Vector | np.ndarray) -> None:
    bodies.position += change[:3]
    bodies.velocity += change[3:]


def tilt(bodies: Bodies, part: Placed) -> None:
    """About the origin. Not by a matrix product, whose rounding may depend on the row."""
    for degrees, first, second in ((part.inclination, 1, 2), (part.node, 0, 1)):
        if degrees:
            cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            if degrees % 90 == 0:  # so that a planar disc stays exactly planar
                cos, sin = round(cos), round(sin)
            for column in (bodies.position, bodies.velocity):
                a, b = column[:, first], column[:, second]
                a[:], b[:] = cos * a - sin * b, sin * a + cos * b


def centre_of_mass(
    world: World, parts: Sequence[Bodies], origin: Vector = (0.0,) * 6
) -> tuple[float, np.ndarray]:
    """The total mass, and its centre as six numbers from the origin; 0 if there is no mass. Collective."""

    def total(columns: Iterable[np.ndarray]) -> float:
        limbs = sum(map(unrounded, columns))
        return float(finish_sums(world, np.asarray(limbs))[0])

    mass = total(part.mass for part in parts)
    axes = [(*part.position.T, *part.velocity.T) for part in parts]
    moments = [
        total(
            part.mass / (mass or 1) * (own[axis] - origin[axis])
            for part, own in zip(parts, axes, strict=True)
        )
        for axis in range(6)
    ]
    return mass, np.array(moments)
