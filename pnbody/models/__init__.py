"""Initial conditions, made of components that each follow a model.

A body depends only on the seed, its component and its place in that component. So each rank makes just
its share, and every rank count makes the same bodies.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass
from itertools import accumulate, pairwise

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.keys import key, one_of, positive, text, vector
from pnbody.models.plummer import plummer
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World
from pnbody.settings import body_type

# A model draws the positions and velocities of equal masses, with G, the total mass and its radius all 1.
Model = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]
MODELS: dict[str, Model] = {"plummer": plummer}

BLOCK = 4096  # bodies per random stream; changing it changes what every seed makes


@dataclass(frozen=True)
class Component:
    model: str = key(one_of(MODELS), "NAME", f"The model to draw from: {', '.join(MODELS)}.", default=MISSING)
    name: str | None = key(text, "TEXT", "Its name in snapshots. Default: the model's.")
    mass: float = key(positive, "M", "Its total mass. Default: 1.", default=1.0)
    radius: float = key(positive, "R", "The model's scale radius. Default: 1.", default=1.0)
    share: float | None = key(positive, "W", "Its weight when the bodies are shared out. Default: its mass.")
    position: tuple[float, ...] = key(
        vector, "[X, Y, Z]", "Its centre of mass. Default: the origin.", (0.0,) * 3
    )
    velocity: tuple[float, ...] = key(vector, "[X, Y, Z]", "Its mean velocity. Default: at rest.", (0.0,) * 3)
    type: int = key(body_type, "K", "The GADGET type of its bodies, 0 to 5. Default: 1.", default=1)

    @property
    def label(self) -> str:
        return self.name or self.model


def make(world: World, components: Sequence[Component], count: int, seed: int, G: float) -> Bodies:
    """This rank's share of `count` bodies, with ids from 1 in the order of the components. Collective."""
    parts = []
    for index, (component, ids) in enumerate(zip(components, _ids(components, count), strict=True)):
        rows = world.share(len(ids))
        position, velocity = _draw(MODELS[component.model], rows, seed, index)
        position -= exact_sum(world, position) / len(ids)
        velocity -= exact_sum(world, velocity) / len(ids)
        part = Bodies.of(
            position * component.radius + component.position,
            velocity=velocity * math.sqrt(G * component.mass / component.radius) + component.velocity,
            mass=component.mass / len(ids),
            id=ids.start + np.arange(rows.start, rows.stop),
            type=component.type,
            component=index,
        )
        parts.append(part)
    return Bodies.joined(parts)


def _ids(components: Sequence[Component], count: int) -> list[range]:
    weights = [0, *accumulate(component.share or component.mass for component in components)]
    if math.isinf(weights[-1]):
        raise InputError("The components' masses or shares add up to more than float64 holds. Lower them.")
    ids = [range(*ends) for ends in pairwise(1 + round(count * (weight / weights[-1])) for weight in weights)]
    for component, own in zip(components, ids, strict=True):
        if not own:
            raise InputError(
                f'The component "{component.label}" gets none of the {count:,} bodies. '
                "Raise --bodies or its share."
            )
    return ids


def _draw(model: Model, rows: range, seed: int, component: int) -> tuple[np.ndarray, np.ndarray]:
    # Whole blocks, cut afterwards: numpy's vector loops may round the tail of an array differently.
    first, skipped = divmod(rows.start, BLOCK)
    blocks = [
        model(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(component, block))), BLOCK)
        for block in range(first, rows.stop // BLOCK + 1)
    ]
    position, velocity = (
        np.concatenate(column)[skipped:][: len(rows)] for column in zip(*blocks, strict=True)
    )
    return position, velocity
