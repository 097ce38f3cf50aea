"""The few bodies that dominate the mass, whose pull is summed exactly, outside the tree.

Inside it, a sun would set every acceleration, and the error allowed would swamp a ring's own gravity. They
are not the suns of the defaults: planets dominate too, and a sun's lower share would slow a star cluster.
"""

import numpy as np

from pnbody.core.bodies import Bodies, lengths
from pnbody.gravity.acceptance import FLOOR
from pnbody.gravity.direct import direct_forces
from pnbody.gravity.forces import Forces
from pnbody.gravity.laws.law import ForceLaw
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

MOST = 64
SHARE = 0.02  # of the mass that is not yet counted as dominant
CONTRAST = 10  # over the mean of that mass


def dominant_bodies(world: World, mass: np.ndarray) -> np.ndarray | None:
    """Which bodies dominate, or None if none does. Heavier ones are set aside before the next. Collective."""
    ends = [mass.max(initial=0), -mass.min(initial=np.inf)]
    (count,), (heaviest, lightest) = world.sum_and_maximum(np.array([len(mass)]), np.array(ends))
    if heaviest <= -lightest * max(CONTRAST, SHARE * count):
        return None
    dominant, found = None, 0
    while found < count:
        rest = mass if dominant is None else mass[~dominant]
        heavy = mass > exact_sum(world, rest) * max(SHARE, CONTRAST / (count - found))
        now = world.sum(int(heavy.sum()))
        if not found < now <= MOST:
            break
        dominant, found = heavy, now
    return dominant


def add_dominant(
    world: World, bodies: Bodies, mass: np.ndarray, dominant: np.ndarray, law: ForceLaw, forces: Forces
) -> None:
    """Add their pull to `forces`, and replace the tree's pull on them with its exact reaction. Collective."""
    light, rows = np.flatnonzero(~dominant & (mass > 0)), np.flatnonzero(dominant)
    position, softening, light_mass = bodies.position[light], bodies.softening[light], mass[light]
    places = np.column_stack([bodies.position[rows], bodies.softening[rows]]).tolist()
    for rank, listed in enumerate(world.collect(places)):
        for k, (*centre, own_softening) in enumerate(listed):
            x, y, z = (position[:, axis] - centre[axis] for axis in range(3))
            distance2 = x * x + y * y + z * z
            psi, f = law.array_pair(light_mass, distance2, np.maximum(softening, own_softening))
            with np.errstate(all="ignore"):  # coincident bodies are named by the caller
                terms = np.column_stack([f * x, f * y, f * z, -psi])
            *pull, potential = exact_sum(world, terms)
            if rank == world.rank:
                forces.acceleration[rows[k]] = pull
                forces.potential[rows[k]] = potential
    exact = direct_forces(world, bodies, mass * dominant, law)
    forces.acceleration += exact.acceleration
    forces.potential += exact.potential
    if forces.hints:  # where their pull cancels the tree's, the errors must suit what is left
        old = forces.hints.old_acceleration
        np.clip(lengths(forces.acceleration), FLOOR * old, old, out=old)
    forces.max_gm_over_r3 = max(forces.max_gm_over_r3, exact.max_gm_over_r3)
    heavy, pulling, count = world.sum([len(rows), len(light), len(bodies)]).tolist()
    census = forces.effort.census
    forces.effort.census = census._replace(interactions=census.interactions + heavy * (pulling + count - 1))
