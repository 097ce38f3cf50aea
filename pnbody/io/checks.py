"""Checks on initial conditions, wherever they came from: finite numbers and unique particle ids.

The ranks hold consecutive shares, so the first fault, and the message, is the same on any rank count.
"""

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError
from pnbody.parallel.pool import Pool
from pnbody.parallel.sorting import sorting_route
from pnbody.parallel.world import World

NO_BODIES = "there are no bodies. Give at least one."


def unreadable(error: OSError) -> InputError:
    return InputError(f"cannot be read ({error.strerror}). Check the path and its permissions.")


def check_bodies(world: World, bodies: Bodies, place: str, *, in_rows: bool = False) -> None:
    """Refuse unusable bodies. Ids that are all the same become 1, 2, …, in place. Collective."""
    pool = Pool(world, len(bodies))
    if not pool.total:
        raise InputError(f"{place}: {NO_BODIES}")
    if pool.total > 1 and _all_equal(world, bodies.id):
        _number(pool, bodies)
    with world.together():
        check_numbers(bodies, place, 1 + pool.own.start if in_rows else None)
    if (repeated := _least_repeated(world, bodies.id)) is not None:
        raise InputError(
            f"{place}: more than one body has the id {repeated}. "
            "Give each its own id, or give all the same id to have them numbered."
        )


def number_if_repeated(world: World, bodies: Bodies) -> bool:
    """Number the bodies anew, in place, if an id repeats. Collective."""
    if repeats := _least_repeated(world, bodies.id) is not None:
        _number(Pool(world, len(bodies)), bodies)
    return repeats


def _number(pool: Pool, bodies: Bodies) -> None:
    bodies.id[:] = pool.own.start + np.arange(1, len(bodies) + 1)


def check_numbers(bodies: Bodies, place: str, first_row: int | None = None) -> None:
    names = ("x", "y", "z", "vx", "vy", "vz")
    unsigned = {"mass": bodies.mass, "softening": bodies.softening, "radius": bodies.radius}
    columns = dict(zip(names, (*bodies.position.T, *bodies.velocity.T), strict=True)) | unsigned
    faults = []
    for name, column in columns.items():
        if (bad := ~np.isfinite(column) | (column < (0 if name in unsigned else -np.inf))).any():
            faults.append((bad.argmax(), name))
    if faults:
        row, name = min(faults)
        wanted = "finite and not negative" if name in unsigned else "finite"
        where = f", in row {first_row + row:,}" if first_row else ""
        raise InputError(
            f"{place}: the body with id {bodies.id[row]} has {name} = {columns[name][row]:g}, "
            f"which must be {wanted}. Correct or remove that body{where}."
        )


def _all_equal(world: World, ids: np.ndarray) -> bool:
    extremes = {int(ids.min()), int(ids.max())} if len(ids) else set()
    return len(set().union(*world.collect(extremes))) == 1


def _least_repeated(world: World, ids: np.ndarray) -> int | None:
    # Each rank sends an id once, so that an id which many bodies share cannot flood the rank that gets it.
    distinct, counts = np.unique(ids, return_counts=True)
    merged = sorting_route(world, distinct).send(distinct)
    within, between = distinct[counts > 1], merged[1:][merged[1:] == merged[:-1]]
    found = world.collect(within[:1].tolist() + between[:1].tolist())
    return min((repeated for on_rank in found for repeated in on_rank), default=None)
