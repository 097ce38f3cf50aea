"""What a merger does to a pair's energy in the field of all else, from what its two bodies know."""

import math

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.gravity.force_model import ForceModel
from pnbody.integrators.collisions.rules import dot
from pnbody.parallel.world import World


def at_centres(mergers: np.ndarray, model: ForceModel) -> tuple[np.ndarray, np.ndarray]:
    """The other bodies' potential at each pair's centre of mass, and the energy that fusing there takes.

    That potential is Hermite's cubic through its values and slopes at the two bodies.
    """
    one, other, gravity = mergers["one"], mergers["other"], model.gravity
    total, offset = one["mass"] + other["mass"], one["position"] - other["position"]
    along, rest = other["mass"] / total, one["mass"] / total  # the centre's place, from the one
    pulls, in_fields = np.stack([one["acceleration"], other["acceleration"]]), 0.0
    if model.external:
        places = one["position"], other["position"], one["position"] - along[:, None] * offset
        first, second, centre = (model.external.at(place, model.time) for place in places)
        pulls -= [first.acceleration, second.acceleration]
        in_fields = rest * first.potential + along * second.potential - centre.potential

    softening = np.maximum(one["softening"], other["softening"])
    psi, f = gravity.law.array_pair(gravity.G, mergers["distance2"], softening)
    start, end = one["potential"] + other["mass"] * psi, other["potential"] + one["mass"] * psi
    leaving = dot(pulls[0], offset) + other["mass"] * f * mergers["distance2"]
    arriving = dot(pulls[1], offset) - one["mass"] * f * mergers["distance2"]
    sag = along * rest * (rest * (end - start - leaving) + along * (arriving - (end - start)))
    # One that has just merged is still two to its partner, whose values would then give a false tide.
    sag *= (one["mergers"] == 0) & (other["mergers"] == 0)
    return rest * start + along * end - sag, total * (sag + in_fields)


def of_slower_bodies(world: World, fast: Bodies, pull: np.ndarray, dt: float, events: np.ndarray) -> float:
    """What the mergers among a block step's `fast` bodies take, beyond what those bodies alone can tell.

    They are as they began the step, after half a kick by the slower bodies' `pull`. Each group that fuses
    takes its energy in that tide, -½ Σ m δa·δx (exact for a uniform tide), less what the kick gave to its
    internal motion: the half kick that would have taken that back never comes. Collective.
    """
    keepers, gone = (world.concatenate(events[name][events["merges"]]) for name in ("id", "other_id"))
    members = np.union1d(keepers, gone)
    rows = np.flatnonzero(np.isin(fast.id, members))
    order = np.argsort(world.concatenate(fast.id[rows]))
    mass, *vectors = (
        world.concatenate(column[rows])[order] for column in (fast.mass, fast.position, fast.velocity, pull)
    )
    group = np.arange(len(members))
    group[np.searchsorted(members, gone)] = np.searchsorted(members, keepers)
    while (group != group[group]).any():
        group = group[group]
    share = mass / np.bincount(group, mass)[group]

    def about_centre(values: np.ndarray) -> np.ndarray:
        return values - np.column_stack([np.bincount(group, share * axis) for axis in values.T])[group]

    offset, velocity, tide = map(about_centre, vectors)
    kick = tide * (dt / 2)
    return -math.fsum(mass * (dot(tide, offset) / 2 + dot(kick, velocity - kick / 2)))
