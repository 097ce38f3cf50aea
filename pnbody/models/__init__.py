"""Initial conditions: bodies that are listed one by one, and components that each follow a model.

A drawn body depends only on the seed, its component and its place in that component. So each rank makes
just its share, and every rank count makes the same bodies.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.models.parts import Body, Component, Piece, Sampler, Surroundings
from pnbody.models.plummer import Plummer
from pnbody.models.rings import Disc, Torus
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

MODELS: dict[str, type[Component]] = {"plummer": Plummer, "disc": Disc, "torus": Torus}

BLOCK = 4096  # bodies per random stream; changing it changes what every seed makes


def names(components: Sequence[Component], listed: Sequence[Body]) -> list[str]:
    """What `Bodies.component` indexes."""
    return [*dict.fromkeys(body.name for body in listed), *(piece.name for piece in _pieces(components))]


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
    shares, index = _ids(_pieces(components), count), 0

    def centre(part: Body | Component) -> tuple:
        host = hosts.get(getattr(part, "host_name", None) or "")
        offset = (*host.position, *host.velocity) if host else 0
        return tuple(np.add((*part.position, *part.velocity), offset))

    for component in components:
        host, pieces = hosts.get(component.host_name or ""), component.pieces()
        surroundings = Surroundings(
            G,
            kernel,
            tuple(piece.softening or 0 for piece in pieces),
            tuple(c.enclosed for c in components if c is not component and centre(c) == centre(component)),
            tuple(body for body in listed if body is host or centre(body) == centre(component)),
            host,
        )
        try:
            samplers = component.samplers(surroundings)
        except ValueError as error:
            raise InputError(f'The component "{component.label}": {error}') from None
        first = len(parts)
        for piece, sampler in zip(pieces, samplers, strict=True):
            ids = shares[index]
            rows = world.share(len(ids))
            position, velocity, weight = _draw(sampler, rows, seed, index)
            part = Bodies.of(
                position,
                velocity=velocity,
                mass=piece.mass * weight / exact_sum(world, weight),
                id=len(listed) + ids.start + np.arange(rows.start, rows.stop),
                type=piece.type,
                component=groups + index,
                softening=piece.softening or 0,
            )
            parts.append(part)
            index += 1
        own = Bodies.joined(parts[first:])
        if not (host or surroundings.others or surroundings.points):
            _centre(world, own, np.ones(len(own), bool), Body(mass=0))
        own.position += centre(component)[:3]
        own.velocity += centre(component)[3:]
        parts[first:] = [own]
    bodies = Bodies.joined(parts)
    for group, host in enumerate(hosts.values()):
        if rings := [groups + i for i, each in enumerate(components) if each.host_name == host.name]:
            _centre(world, bodies, np.isin(bodies.component, [group, *rings]), host)
    return bodies


def _pieces(components: Sequence[Component]) -> list[Piece]:
    return [piece for component in components for piece in component.pieces()]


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


def _ids(pieces: Sequence[Piece], count: int) -> list[range]:
    weights = [0, *accumulate(0 if piece.count else piece.share or piece.mass for piece in pieces)]
    if math.isinf(weights[-1]):
        raise InputError("The components' masses or shares add up to more than float64 holds. Lower them.")
    fixed = [0, *accumulate(piece.count or 0 for piece in pieces)]
    free = max(count - fixed[-1], 0)
    firsts = (1 + n + round(free * (w / (weights[-1] or 1))) for n, w in zip(fixed, weights, strict=True))
    ids = [range(*ends) for ends in pairwise(firsts)]
    for piece, own in zip(pieces, ids, strict=True):
        if not own:
            raise InputError(
                f'The component "{piece.name}" gets none of the {count:,} bodies. Raise --bodies or its share.'
            )
    return ids


def _draw(draw: Sampler, rows: range, seed: int, piece: int) -> list[np.ndarray]:
    # Whole blocks, cut afterwards: numpy's vector loops may round the tail of an array differently.
    first, skipped = divmod(rows.start, BLOCK)
    samples = [
        draw(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(piece, block))), BLOCK)
        for block in range(first, rows.stop // BLOCK + 1)
    ]
    blocks = [(x, v, np.ones(BLOCK) if weight is None else weight) for x, v, weight in samples]
    return [np.concatenate(column)[skipped:][: len(rows)] for column in zip(*blocks, strict=True)]
