"""When two bodies touch, and whether they then merge. Swapping the two changes no bit of the answer."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pnbody.core.bodies import BODY_COLUMNS, dot, lengths
from pnbody.integrators.collisions import approach
from pnbody.integrators.state import State

MOST_BOUNCES = 8  # of one body in one step: caught between heavy ones, it would never finish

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
    is_curved: bool = False  # for closing in: then a delay is one that no curved path can beat

    @property
    def reach(self) -> float:
        """What two bodies touch at, besides their radii."""
        return max(self.merge, self.bounce)

    def radii(self, bodies: Mapping[str, np.ndarray] | np.ndarray, span: float) -> np.ndarray | float:
        """What each body's straight path over this time adds to the `reach`."""
        radius = bodies["radius"] if self.on_touch else 0.0
        if not self.is_curved:
            return radius
        margin = approach.margin(bodies["position"], radius + self.reach)
        return radius + margin + approach.straying(bodies["acceleration"], span)

    def contacts(self, one: np.ndarray, other: np.ndarray, span: float) -> np.ndarray:
        """What happens to pairs whose paths come within reach in this time. To some, nothing does."""
        offset, velocity, pull = (one[of] - other[of] for of in ("position", "velocity", "acceleration"))
        reach = one["radius"] + other["radius"] if self.on_touch else np.full(len(one), self.reach)
        merge = reach if self.on_touch == "merge" else self.merge
        may_bounce = (np.maximum(one["bounces"], other["bounces"]) < MOST_BOUNCES) & (reach > merge)
        distance2, drift = dot(offset, offset), velocity if self.is_curved else velocity + pull * (span / 2)
        delay, nearest2 = _along_line(offset, drift, reach, span)
        merges = nearest2 < merge * merge
        if self.is_curved:
            margin = sum(approach.margin(each["position"], reach / 2) for each in (one, other))
            is_touching = (lengths(offset) - reach <= margin) & (reach > 0)
            merges |= reach <= merge
            is_due = is_touching & (merges | (may_bounce & (dot(offset, velocity) < 0)))
            clear = approach.clear_time(offset, velocity, pull, reach, is_touching, span) if span else 0.0
            delay = np.where(is_due, 0, clear)
            happens = is_due | ((delay < span) & (reach > 0))
        else:
            offset += drift * delay[:, None]
            happens = merges | (may_bounce & (dot(offset, velocity) < 0))
        found = np.empty(np.count_nonzero(happens), CONTACT)
        for name, column in zip(
            CONTACT.names or (), (one, other, delay, offset, distance2, merges), strict=True
        ):
            found[name] = column[happens]
        return found


@np.errstate(all="ignore")  # those at rest are not closing
def _along_line(
    offset: np.ndarray, drift: np.ndarray, reach: np.ndarray, span: float
) -> tuple[np.ndarray, np.ndarray]:
    """The time until a straight path is within `reach`, and the square of its closest approach."""
    distance2, closing, speed2 = dot(offset, offset), -dot(offset, drift), dot(drift, drift)
    nearest = offset + drift * np.where(closing > 0, closing / speed2, 0)[:, None]
    nearest2, reach2 = dot(nearest, nearest), reach * reach
    delay = (distance2 - reach2) / (closing + np.sqrt(speed2 * np.maximum(reach2 - nearest2, 0)))
    return np.where((distance2 > reach2) & (closing > 0), np.minimum(delay, span), 0), nearest2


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
