"""What GADGET's binary and HDF5 files have in common: a header, then the bodies type by type."""

from dataclasses import dataclass
from math import isclose
from typing import Any

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.parallel.world import World

TYPES = 6

Columns = dict[str, Any]  # columns of `Bodies`, for one type, that stay on disk until they are sliced


def damaged(cause: str) -> InputError:
    return InputError(f"the file is damaged or cut short ({cause}). Copy or write it again.")


@dataclass(frozen=True)
class Header:
    counts: list[int]  # by type, in this file
    totals: list[int]  # by type, in all the snapshot's files; initial conditions often leave zeros
    masses: list[float]  # by type; 0 where each body has its own
    files: int
    time: float
    redshift: float
    box: float
    omega_matter: float

    @property
    def types(self) -> list[int]:
        return [kind for kind, count in enumerate(self.counts) if count]

    @property
    def components(self) -> list[str]:
        return [f"type {kind}" for kind in self.types]

    @property
    def cosmological(self) -> bool:
        """At redshift 0 the time is a scale factor of 1. A box alone says nothing: isolated runs set one."""
        return self.redshift > 0 or (self.box > 0 and self.omega_matter > 0 and isclose(self.time, 1))

    def check(self) -> None:
        """Refuse a file that is not one whole, isolated system."""
        if self.cosmological:
            raise InputError(
                f"this is a cosmological snapshot (redshift {self.redshift:.3g}, box {self.box:g}), and "
                "pnbody has no expansion and no periodic box. Cut out one object, in physical coordinates."
            )
        if self.files > 1 or sum(self.totals) > sum(self.counts):
            raise InputError(
                f"this is one piece of a snapshot in several files (it has {sum(self.counts):,} of "
                f"{sum(self.totals):,} bodies). Join the pieces into one file."
            )
        if not self.types:
            raise InputError("there are no bodies. Give at least one.")
        if self.types[-1] >= TYPES:
            raise InputError(
                f"it has bodies of type {self.types[-1]}. Give them a type from 0 to {TYPES - 1}."
            )

    def rows(self, world: World) -> dict[int, slice]:
        """This rank's rows of each type."""
        share, rows = world.share(sum(self.counts)), {}
        for kind in self.types:
            before = sum(self.counts[:kind])
            ends = (min(max(end - before, 0), self.counts[kind]) for end in (share.start, share.stop))
            rows[kind] = slice(*ends)
        return rows

    def read_share(self, world: World, columns: dict[int, Columns]) -> Bodies:
        """This rank's bodies, from each type's columns. The header stands in for those that are missing."""
        parts = []
        for component, (kind, rows) in enumerate(self.rows(world).items()):
            implied: Columns = {"mass": self.masses[kind], "id": 0, "type": kind, "component": component}
            parts.append(
                Bodies.of(**implied | {name: column[rows] for name, column in columns[kind].items()})
            )
        return Bodies.joined(parts)
