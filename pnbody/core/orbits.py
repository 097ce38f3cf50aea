"""Placing bodies on the orbits that a user gave, each about another body, which may be on an orbit itself."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.core.elements import Elements, state_of

ANGLES = ("inclination", "node", "periapsis_angle", "anomaly")
SAME_SIZE = 1e-6  # a and a pericentre that are both given must agree this well

Refusal = Callable[[int, str], NoReturn]  # given a row, and the cause with its mend


def has_orbit(given: Mapping[str, np.ndarray]) -> np.ndarray:
    """A body has none if its a and its pericentre are each 0, NaN or not given."""
    return np.any([abs(given[name]) > 0 for name in ("a", "pericentre") if name in given], axis=0)


def hosts_named(wanted: Sequence[Any], names: Sequence[Any], refuse: Refusal) -> np.ndarray:
    """The row of the one body with each wanted name, or -1 where that is empty."""
    counts, rows = Counter(names), {name: row for row, name in enumerate(names)} | {"": -1}
    for row, name in enumerate(wanted):
        if name != "" and counts[name] != 1:
            found = f"{counts[name]:,} bodies are" if counts[name] else "no body is"
            refuse(row, f'it is around "{name}", but {found} called that. Name exactly one')
    return np.array([rows[name] for name in wanted])


@np.errstate(all="ignore")
def set_on_orbits(
    bodies: Bodies, given: Mapping[str, np.ndarray], hosts: np.ndarray, G: float, refuse: Refusal
) -> np.ndarray:
    """In place. Return the row of the body with no orbit that carries each one that has.

    `given` has columns of `Elements`, which default to 0. `hosts` has rows, or -1 for the heaviest.
    """
    is_waiting, hosts = has_orbit(given), np.where(hosts < 0, bodies.mass.argmax(), hosts)

    def check(is_wrong: np.ndarray | np.bool, cause: str) -> None:
        if (is_wrong & is_waiting).any():
            refuse(int((is_wrong & is_waiting).argmax()), cause)

    a, e, *angles, q = (given.get(name, np.zeros(len(bodies))) for name in Elements._fields)
    for name, column in zip(("e", *ANGLES), (e, *angles), strict=True):
        check(~np.isfinite(column), f"its {name} is not a finite number. Correct it")
    check(e < 0, "its e is negative. Correct it")
    has_a, has_q = abs(a) > 0, abs(q) > 0
    check(has_q & ~((q > 0) & (q < np.inf)), "its pericentre must be finite and above 0. Correct it")
    agrees = abs(q / a - (1 - e)) <= SAME_SIZE * (1 + e)
    check(has_a & has_q & ~agrees, "its a, e and pericentre disagree. Give only a or pericentre")
    q = np.where(has_q, q, a * (1 - e))
    check(~has_q & (e == 1), "a parabola has no finite a. Give its pericentre instead")
    check(~((q > 0) & (q < np.inf)), "its a must be finite, and negative just if e is over 1. Correct it")
    mu = G * (bodies.mass + bodies.mass[hosts])
    is_own = hosts == np.arange(len(hosts))
    check(is_own, "it would orbit itself, as the heaviest or by name. Say what else it is around")
    check(mu == 0, "neither it nor the body that it is around has mass. Give one a mass")

    rows = np.flatnonzero(is_waiting)
    position, velocity = np.zeros((2, len(bodies), 3))
    orbits = Elements._make(column[rows] for column in (a, e, *angles, q))
    position[rows], velocity[rows] = state_of(orbits, mu[rows])
    check(
        ~np.isfinite(position + velocity).all(axis=1), "its place is past what float64 can hold. Correct it"
    )
    # Each round adds the host's own orbit and moves up to that one's host, which halves every chain.
    for _ in range(len(bodies).bit_length()):
        rows = rows[is_waiting[hosts[rows]]]
        position[rows] += position[hosts[rows]]
        velocity[rows] += velocity[hosts[rows]]
        hosts[rows] = hosts[hosts[rows]]
    check(is_waiting[hosts], "it is among bodies that are around each other in a ring. Give one no orbit")
    bodies.position[is_waiting] = (position + bodies.position[hosts])[is_waiting]
    bodies.velocity[is_waiting] = (velocity + bodies.velocity[hosts])[is_waiting]
    return hosts
