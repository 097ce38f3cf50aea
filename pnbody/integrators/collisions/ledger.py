"""What collisions have taken from the bodies so far, and their rows of collisions.csv."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

COLUMNS = (
    *("step", "time", "kind", "id", "other_id", "mass", "other_mass"),
    *("x", "y", "z", "speed", "energy", "lx", "ly", "lz"),
)


class Ledger(NamedTuple):
    merges: int = 0
    bounces: int = 0
    energy: float = 0.0
    lx: float = 0.0
    ly: float = 0.0
    lz: float = 0.0

    @classmethod
    def of(cls, world: World, events: np.ndarray) -> "Ledger":
        """Of all ranks' events. Collective."""
        merges, bounces = world.sum([events["merges"].sum(), (~events["merges"]).sum()]).tolist()
        if not merges + bounces:
            return cls()
        terms = np.column_stack([events["kinetic"], events["potential"] + events["tidal"], events["spin"]])
        kinetic, potential, *spin = exact_sum(world, terms).tolist()
        return cls(merges, bounces, kinetic + potential, *spin)

    def plus(self, other: "Ledger") -> "Ledger":
        sums: list[Any] = [a + b for a, b in zip(self, other, strict=True)]
        return Ledger(*sums)

    @property
    def columns(self) -> dict[str, float]:
        """Those of diagnostics.csv."""
        taken = {f"collision_{name}": getattr(self, name) for name in ("energy", "lx", "ly", "lz")}
        return {"merges": self.merges, "bounces": self.bounces} | taken

    @property
    def summary(self) -> str:
        counts = ((self.merges, "merger"), (self.bounces, "bounce"))
        return " and ".join(f"{count:,} {name}{'s' * (count != 1)}" for count, name in counts)


def table_rows(world: World, events: np.ndarray, step: int, began: float) -> Iterator[tuple]:
    """All ranks' events of one step, in order, on rank 0. Collective."""
    sending = np.zeros(world.size, np.int64)
    sending[0] = len(events)
    events = world.exchange(events, sending, world.transpose(sending))
    events = events[np.lexsort((events["id"], events["round"], events["delay"]))]
    columns = [
        np.full(len(events), step),
        began + events["delay"],
        np.where(events["merges"], "merge", "bounce"),
        *(events[name] for name in ("id", "other_id", "mass", "other_mass")),
        *events["place"].T + 0.0,  # which makes -0.0 plain
        events["speed"],
        events["kinetic"] + events["potential"],
        *events["spin"].T + 0.0,
    ]
    return zip(*(column.tolist() for column in columns), strict=True)
