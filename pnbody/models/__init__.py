"""Initial conditions: bodies that are listed one by one, and components that each follow a model.

A drawn body depends only on the seed, its component and its place in that component. So each rank makes
just its share, and every rank count makes the same bodies.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.models.parts import Body, Component
from pnbody.models.plummer import Plummer
from pnbody.models.rings import Disc, Torus
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

MODELS: dict[str, type[Component]] = {"plummer": Plummer, "disc": Disc, "torus": Torus}

BLOCK = 4096  # bodies per random stream; changing it changes what every seed makes


def names(components: Sequence[Component], listed: Sequence[Body]) -> list[str]:
    """What `Bodies.component` indexes."""
    return [*dict.fromkeys(body.name for body in listed), *(component.label for component in components)]


def make(
    world: World,
    components: Sequence[Component],
    count: int,
    seed: int,
    G: float,
    listed: Sequence[Body] = (),
    kernel: str = "plummer",
) -> Bodies:
    """This rank's share of the `listed` bodies and of `count` more, with ids from 1 in order. Collective."""
    parts, groups = [_listed(world, listed)], len(names((), listed))
    hosts = {body.name: body for body in listed}
    for index, (component, ids) in enumerate(zip(components, _ids(components, count), strict=True)):
        host, rows = hosts.get(component.host_name or ""), world.share(len(ids))
        if host:
            host = replace(host, softening=max(host.softening or 0, component.softening or 0))
        position, velocity = _draw(partial(component.draw, G=G, kernel=kernel, host=host), rows, seed, index)
        for column, name in ((position, "position"), (velocity, "velocity")):
            column += getattr(host, name) if host else -exact_sum(world, column) / len(ids)
            column += getattr(component, name)
        part = Bodies.of(
            position,
            velocity=velocity,
            mass=component.mass / len(ids),
            id=len(listed) + ids.start + np.arange(rows.start, rows.stop),
            type=component.type,
            component=groups + index,
            softening=component.softening or 0,
        )
        parts.append(part)
    bodies = Bodies.joined(parts)
    for group, host in enumerate(hosts.values()):
        if rings := [groups + i for i, each in enumerate(components) if each.host_name == host.name]:
            _centre(world, bodies, np.isin(bodies.component, [group, *rings]), host)
    return bodies


def _listed(world: World, listed: Sequence[Body]) -> Bodies:
    rows, groups = world.share(len(listed)), {name: group for group, name in enumerate(names((), listed))}
    own = listed[rows.start : rows.stop]
    return Bodies.of(
        np.reshape([body.position for body in own], (-1, 3)),
        velocity=np.reshape([body.velocity for body in own], (-1, 3)),
        mass=[body.mass for body in own],
        id=1 + np.arange(rows.start, rows.stop),
        type=[body.type for body in own],
        component=[groups[body.name] for body in own],
        softening=[body.softening or 0 for body in own],
    )


def _centre(world: World, bodies: Bodies, family: np.ndarray, host: Body) -> None:
    """Move a host and its rings as one: moving a ring alone would make its orbits eccentric. Collective."""
    weight = bodies.mass[family, None] / exact_sum(world, bodies.mass[family])
    for column, wanted in ((bodies.position, host.position), (bodies.velocity, host.velocity)):
        column[family] -= exact_sum(world, weight * (column[family] - wanted))


def _ids(components: Sequence[Component], count: int) -> list[range]:
    weights = [0, *accumulate(component.share or component.mass for component in components)]
    if math.isinf(weights[-1]):
        raise InputError("The components' masses or shares add up to more than float64 holds. Lower them.")
    firsts = (1 + round(count * (weight / (weights[-1] or 1))) for weight in weights)
    ids = [range(*ends) for ends in pairwise(firsts)]
    for component, own in zip(components, ids, strict=True):
        if not own:
            raise InputError(
                f'The component "{component.label}" gets none of the {count:,} bodies. '
                "Raise --bodies or its share."
            )
    return ids


def _draw(draw: Callable, rows: range, seed: int, component: int) -> tuple[np.ndarray, np.ndarray]:
    # Whole blocks, cut afterwards: numpy's vector loops may round the tail of an array differently.
    first, skipped = divmod(rows.start, BLOCK)
    blocks = [
        draw(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(component, block))), BLOCK)
        for block in range(first, rows.stop // BLOCK + 1)
    ]
    position, velocity = (
        np.concatenate(column)[skipped:][: len(rows)] for column in zip(*blocks, strict=True)
    )
    return position, velocity
