"""What a merger does to a pair's energy in the field of all else."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import Bodies, dot
from pnbody.gravity.force_model import ForceModel
from pnbody.gravity.solver import Gravity
from pnbody.parallel.reductions import exact_sum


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


class Split(NamedTuple):
    """A block step's two parts as it begins, after the fast one has had half a kick from the slow one."""

    fast: Bodies
    pull: np.ndarray  # of that kick
    slow: Bodies | None  # those with mass, if their gravity is by direct sums
    gravity: Gravity
    dt: float


def of_slow_bodies(split: Split, events: np.ndarray) -> float:
    """What the mergers among the fast bodies take, beyond what those bodies alone can tell. Collective.

    Each group that fuses takes its energy in the slow bodies' tide, less what the kick gave to its internal
    motion. With a tree the first is -½ Σ m δa·δx, about the group's centre, as it is in a uniform tide.
    """
    world = split.gravity.world
    keepers, gone = (world.concatenate(events[name][events["merges"]]) for name in ("id", "other_id"))
    ids = np.union1d(keepers, gone)
    rows = np.flatnonzero(np.isin(split.fast.id, ids))
    order = np.argsort(world.concatenate(split.fast.id[rows]))
    members = split.fast.rows(rows).map(world.concatenate).rows(order)
    group = np.arange(len(ids))  # the row of the body that each ends up in
    group[np.searchsorted(ids, gone)] = np.searchsorted(ids, keepers)
    while (group != group[group]).any():
        group = group[group]
    share = members.mass / np.bincount(group, members.mass)[group]

    def at_centre(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(group, share * axis) for axis in values.T])[group]

    pull = world.concatenate(split.pull[rows])[order]
    offset, velocity, tide = (each - at_centre(each) for each in (members.position, members.velocity, pull))
    kick = tide * (split.dt / 2)
    given = math.fsum(members.mass * dot(kick, velocity - kick / 2))
    if split.slow is None:
        return -math.fsum(members.mass * dot(tide, offset)) / 2 - given
    fused = replace(members, position=at_centre(members.position), softening=members.softening[group])
    before, after = (_binding(split.gravity, each, split.slow) for each in (members, fused))
    return float(exact_sum(world, after - before)) - given


def _binding(gravity: Gravity, few: Bodies, others: Bodies) -> np.ndarray:
    """Of each of the `others` to all the `few`."""
    binding = np.zeros(len(others))
    for mass, position, softening in zip(few.mass, few.position, few.softening, strict=True):
        if mass:
            offset, larger = others.position - position, np.maximum(others.softening, softening)
            binding += gravity.law.array_pair(gravity.G * mass * others.mass, dot(offset, offset), larger)[0]
    return binding
