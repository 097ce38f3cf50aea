"""Tilting, moving and boosting bodies in place, with the same bits however the rows are shared out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.elements import Elements
from pnbody.core.errors import InputError
from pnbody.core.orbits import hosts_named, set_on_orbits
from pnbody.models.parts import Body, Placed, Vector
from pnbody.parallel.reductions import finish_sums, unrounded
from pnbody.parallel.world import World


def centre(part: Body | Placed, host: Body | None = None) -> Vector:
    """Its position and velocity, as six numbers. Parts are concentric where these are equal."""
    own = np.array([*part.position, *part.velocity], float)
    return tuple((own + centre(host) if host else own).tolist())


def on_their_orbits(
    listed: Sequence[Body], G: float, place: str
) -> tuple[tuple[Body, ...], list[str | None]]:
    """The bodies with a state in place of each orbit, and the name of the free body that carries each."""
    if not any(body.has_orbit for body in listed):
        return tuple(listed), [None] * len(listed)

    def refuse(row: int, cause: str) -> NoReturn:
        raise InputError(f"{place}, body {row + 1}: {cause}.")

    columns = {name: [getattr(body, name) for body in listed] for name in ("position", "velocity", "mass")}
    given = {name: np.array([getattr(body, name) or 0.0 for body in listed]) for name in Elements._fields}
    hosts = hosts_named([body.around or "" for body in listed], [body.name for body in listed], refuse)
    carriers = set_on_orbits(bodies := Bodies.of(**columns), given, hosts, G, refuse)
    states = zip(listed, bodies.position.tolist(), bodies.velocity.tolist(), strict=True)
    no_orbit: dict[str, Any] = dict.fromkeys(("around", *Elements._fields))
    placed = tuple(replace(body, position=tuple(x), velocity=tuple(v), **no_orbit) for body, x, v in states)
    return placed, [
        listed[row].name if body.has_orbit else None for body, row in zip(listed, carriers, strict=True)
    ]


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
