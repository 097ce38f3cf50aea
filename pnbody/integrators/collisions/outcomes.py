"""What a contact does. Each of its two ranks changes its own body, and the one with the keeper reports it."""

import math

import numpy as np

from pnbody.core.bodies import dot
from pnbody.gravity.force_model import ForceModel
from pnbody.integrators.collisions import tides
from pnbody.integrators.state import State

EVENT = np.dtype(
    [
        ("delay", "f8"),
        ("round", "i8"),
        ("merges", "?"),
        ("id", "u8"),
        ("other_id", "u8"),
        ("mass", "f8"),
        ("other_mass", "f8"),
        ("place", "f8", 3),
        ("speed", "f8"),
        ("kinetic", "f8"),  # these four are what it takes from the bodies
        ("potential", "f8"),
        ("tidal", "f8"),
        ("spin", "f8", 3),
    ],
    align=True,
)


def is_keeper(contacts: np.ndarray) -> np.ndarray:
    """Whether the one, and not the other, would outlast a merger: the heavier, or else the lower id."""
    one, other = contacts["one"], contacts["other"]
    return np.where(one["mass"] == other["mass"], one["id"] < other["id"], one["mass"] > other["mass"])


def merged_radius(one: float, other: float) -> float:
    """That of a sphere with both their volumes. A point changes no bit of it."""
    larger = max(one, other)
    ratio = min(one, other) / larger if larger else 0.0
    return larger * math.cbrt(1 + ratio * ratio * ratio)


def apply(state: State, contacts: np.ndarray, model: ForceModel) -> np.ndarray:
    """Change each contact's `one` in place, and return the events. An absorbed body's row is left over."""
    one, other, merges = contacts["one"], contacts["other"], contacts["merges"]
    total, G, law = one["mass"] + other["mass"], model.gravity.G, model.gravity.law
    share = (other["mass"] / total)[:, None]
    offset, velocity = one["position"] - other["position"], one["velocity"] - other["velocity"]
    centre, motion = one["position"] - share * offset, one["velocity"] - share * velocity
    softening = np.maximum(one["softening"], other["softening"])
    normal = contacts["offset"]
    with np.errstate(all="ignore"):  # bodies at one point merge, and have no use for a normal
        rebound = normal * (2 * dot(velocity, normal) / dot(normal, normal))[:, None]
    binding, _ = law.array_pair(-G * one["mass"] * other["mass"], contacts["distance2"], softening)
    lost = np.where(merges[:, None], velocity, rebound)  # of the relative velocity

    state.velocity[one["row"]] = one["velocity"] - share * lost
    rows, pull = one["row"][merges], one["acceleration"] - other["acceleration"]
    state.position[rows], state.bodies.mass[rows] = centre[merges], total[merges]
    state.bodies.radius[rows] = list(map(merged_radius, one["radius"][merges], other["radius"][merges]))
    # In the mean by mass, the pair's pulls on each other cancel.
    state.acceleration[rows] = (one["acceleration"] - share * pull)[merges]
    state.forces.potential[rows], tidal = tides.at_centres(contacts[merges], model)

    events, reduced = np.zeros(len(contacts), EVENT), one["mass"] * share[:, 0]
    events["delay"], events["merges"] = contacts["delay"], merges
    events["id"], events["mass"] = one["id"], one["mass"]
    events["other_id"], events["other_mass"] = other["id"], other["mass"]
    events["place"] = centre + motion * contacts["delay"][:, None]
    events["speed"] = np.sqrt(dot(velocity, velocity))
    events["kinetic"] = np.where(merges, reduced * dot(velocity, velocity) / 2, 0)
    events["potential"] = np.where(merges, binding, 0)
    events["tidal"][merges] = tidal
    events["spin"] = reduced[:, None] * np.cross(offset, lost)
    return events[is_keeper(contacts)]
