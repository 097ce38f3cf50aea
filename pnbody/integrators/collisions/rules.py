"""When two bodies touch, and whether they then merge. Swapping the two changes no bit of the answer."""

from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import BODY_COLUMNS
from pnbody.integrators.state import State

MOST_BOUNCES = 8  # of one body in one step: caught between heavy ones, it would never finish
BRIEFEST_HOP = 1e-3  # of a step: a pair that would rebound more often is at rest, and is not followed

# All that a collision needs to know of a body, and where it is kept.
PARTY = np.dtype(
    [(name, column.dtype, column.row) for name, column in BODY_COLUMNS.items()]
    + [("acceleration", "f8", 3), ("potential", "f8")]
    + [(name, "i8") for name in ("rank", "row", "bounces", "mergers")],
    align=True,
)
CONTACT = np.dtype(
    [
        ("one", PARTY),
        ("other", PARTY),
        ("delay", "f8"),  # from now until they touch
        ("offset", "f8", 3),  # from the other to the one, at that time
        ("distance2", "f8"),  # now
        ("merges", "?"),
    ],
    align=True,
)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By rows, in an order that does not depend on their count."""
    return a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1] + a[:, 2] * b[:, 2]


def parties(
    state: State, rows: np.ndarray, rank: int, bounces: np.ndarray, mergers: np.ndarray
) -> np.ndarray:
    """`bounces` and `mergers` count those of each body in this step."""
    table = np.empty(len(rows), PARTY)
    for name in BODY_COLUMNS:
        table[name] = getattr(state.bodies, name)[rows]
    table["acceleration"], table["potential"] = state.acceleration[rows], state.forces.potential[rows]
    table["rank"], table["row"] = rank, rows
    table["bounces"], table["mergers"] = bounces[rows], mergers[rows]
    return table


class Rules(NamedTuple):
    merge: float  # distances, which are 0 if not set
    bounce: float
    on_touch: str | None = None  # merge or bounce, at the sum of two radii, in place of those distances
    is_curved: bool = False  # whether to time contacts along curved paths, for an integrator that closes in

    @property
    def reach(self) -> float:
        """What two bodies touch at, besides their radii."""
        return max(self.merge, self.bounce)

    def contacts(self, one: np.ndarray, other: np.ndarray, span: float) -> np.ndarray:
        """What happens to pairs whose paths come within reach in this time. To some, nothing does."""
        offset, velocity = one["position"] - other["position"], one["velocity"] - other["velocity"]
        drift = velocity + (one["acceleration"] - other["acceleration"]) * (span / 2)
        distance2, closing, speed2 = dot(offset, offset), -dot(offset, drift), dot(drift, drift)
        reach = one["radius"] + other["radius"] if self.on_touch else np.full(len(one), self.reach)
        merge = reach if self.on_touch == "merge" else self.merge
        with np.errstate(all="ignore"):  # those at rest are not closing
            nearest = offset + drift * np.where(closing > 0, closing / speed2, 0)[:, None]
            nearest2, reach2 = dot(nearest, nearest), reach * reach
            delay = (distance2 - reach2) / (closing + np.sqrt(speed2 * np.maximum(reach2 - nearest2, 0)))
        delay = np.where((distance2 > reach2) & (closing > 0), np.minimum(delay, span), 0)
        falls_in = np.zeros(len(one), bool)
        if self.is_curved:
            fall, hop = _fall(offset, velocity, one["acceleration"] - other["acceleration"], reach)
            falls_in = hop > BRIEFEST_HOP * span
            delay = np.where(falls_in, np.maximum(fall, delay), delay)
        offset += drift * delay[:, None]
        merges = nearest2 < merge * merge
        bounces = np.maximum(one["bounces"], other["bounces"])
        may_bounce = (bounces < MOST_BOUNCES) & (reach > merge)
        happens = merges | (may_bounce & (falls_in | (dot(offset, velocity) < 0)))
        found = np.empty(np.count_nonzero(happens), CONTACT)
        for name, column in zip(
            CONTACT.names or (), (one, other, delay, offset, distance2, merges), strict=True
        ):
            found[name] = column[happens]
        return found


def _fall(
    offset: np.ndarray, velocity: np.ndarray, pull: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The time until a pair falls to `reach` along its line of centres, and that between two such rebounds.

    Motion across that line only puts the contact off. Both are NaN unless it is outside and pulled inwards.
    """
    with np.errstate(all="ignore"):
        distance = np.sqrt(dot(offset, offset))
        rising, inwards = dot(offset, velocity) / distance, -dot(offset, pull) / distance
        gap = np.where((distance > reach) & (inwards > 0), distance - reach, np.nan)
        impact = np.sqrt(rising * rising + 2 * inwards * gap)
        fall = np.where(rising > 0, (impact + rising) / inwards, 2 * gap / (impact - rising))
        return fall, 2 * impact / inwards


def mirrored(contacts: np.ndarray) -> np.ndarray:
    """The same contacts, as the other bodies see them."""
    seen = contacts.copy()
    seen["one"], seen["other"], seen["offset"] = contacts["other"], contacts["one"], -contacts["offset"]
    return seen


def earliest(contacts: np.ndarray) -> np.ndarray:
    """The first contact of each `one`: by time, then by distance, then by ids."""
    own, other = contacts["one"]["id"], contacts["other"]["id"]
    order = np.lexsort((other, contacts["distance2"], contacts["delay"], own))
    return contacts[order[np.unique(own[order], return_index=True)[1]]]
