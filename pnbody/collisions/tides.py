"""What a merger does to a pair's energy in the field of all else, from what its two bodies know."""

import numpy as np

from pnbody.collisions.rules import dot
from pnbody.dynamics import Dynamics
from pnbody.gravity.law import pair_field


def at_centres(mergers: np.ndarray, dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """The other bodies' potential at each pair's centre of mass, and the energy that fusing there takes.

    That potential is Hermite's cubic through its values and slopes at the two bodies.
    """
    one, other, gravity = mergers["one"], mergers["other"], dynamics.gravity
    total, offset = one["mass"] + other["mass"], one["position"] - other["position"]
    along, rest = other["mass"] / total, one["mass"] / total  # the centre's place, from the one
    pulls, in_fields = np.stack([one["acceleration"], other["acceleration"]]), 0.0
    if dynamics.outside:
        places = one["position"], other["position"], one["position"] - along[:, None] * offset
        first, second, centre = (dynamics.outside.at(place, dynamics.time) for place in places)
        pulls -= [first.acceleration, second.acceleration]
        in_fields = rest * first.potential + along * second.potential - centre.potential

    softening = np.maximum(one["softening"], other["softening"])
    depth, cubed = pair_field(gravity.kernel, gravity.G, mergers["distance2"], softening)
    start, end = one["potential"] + other["mass"] * depth, other["potential"] + one["mass"] * depth
    leaving = dot(pulls[0], offset) + other["mass"] * cubed * mergers["distance2"]
    arriving = dot(pulls[1], offset) - one["mass"] * cubed * mergers["distance2"]
    sag = along * rest * (rest * (end - start - leaving) + along * (arriving - (end - start)))
    # One that has just merged is still two to its partner, whose values would then give a false tide.
    sag *= (one["mergers"] == 0) & (other["mergers"] == 0)
    return rest * start + along * end - sag, total * (sag + in_fields)
