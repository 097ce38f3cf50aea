"""Files of bodies. A format is told by a file's first bytes, never by its name.

A binary format is a module with a `NAME`, `recognises(head)` and `stored(path)`, and an entry in `BINARY`.
It raises `InputError` with a cause and a mend; the file's name is added here.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pnbody.errors import InputError
from pnbody.formats import gadget_binary, gadget_hdf5, shares, table, tipsy
from pnbody.formats.checks import check_bodies
from pnbody.formats.contents import Contents
from pnbody.memory_limit import check_memory
from pnbody.parallel.root import on_root
from pnbody.parallel.world import World

__all__ = ["Contents", "check_bodies", "pieces", "read"]

BINARY = (gadget_hdf5, gadget_binary, tipsy)
HEAD_BYTES = 4096  # enough to tell any of the formats


def read(world: World, path: str | Path, columns: str | None = None) -> Contents:
    """This rank's share of a file's bodies, checked. Collective."""
    if survey := on_root(world, _survey, Path(path), columns):
        with _naming(path):
            check_memory(world, sum(survey.counts))
    with world.together(), _naming(path):
        contents = shares.read(world, survey) if survey else table.read(world, Path(path), columns)
        if not math.isfinite(contents.time):
            raise InputError(f"its time is {contents.time}. Correct the file's header.")
    check_bodies(world, contents.bodies, str(path), in_rows=survey is not None)
    if contents.format.startswith(tipsy.NAME):  # it has a place for softenings, and zeros there mean none
        contents.has_softening = bool(world.maximum(contents.bodies.softening.max(initial=0)))
    return contents


def pieces(path: str | Path) -> list[Path]:
    """The files that a path stands for, ending with the first that is missing. Faults are left to `read`."""
    path = Path(path)
    try:
        with _naming(path):
            path = shares.named(path)
            opener = _opener(_head(path))
            return shares.pieces(opener, path) if opener else [path]
    except InputError:
        return [path]


def _survey(path: Path, columns: str | None) -> shares.Survey | None:
    """None for a table."""
    with _naming(path):
        first = shares.named(path)
        if opener := _opener(head := _head(first)):
            if columns is not None:
                raise InputError("columns is for text tables, and this is a binary file. Leave it out.")
            return shares.survey(opener, first)
        if first != path:
            raise InputError(f"there is no such file. Did you mean {first.name}?")
        if path.suffix.lower() == ".toml":
            raise InputError(
                "this is a run file. `pnbody run` with --steps 0 makes a snapshot of its bodies."
            )
        if not table.recognises(head):
            known = "; ".join(reader.NAME for reader in (*BINARY, table))
            raise InputError(f"not in a format that pnbody reads ({known}). Convert it to one of those.")
        return None


def _opener(head: bytes) -> shares.Opener | None:
    return next((reader.stored for reader in BINARY if reader.recognises(head)), None)


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        with np.errstate(invalid="ignore"):  # widening a NaN can warn, and `check_bodies` says it better
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


def _head(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("this is a folder. Name one file of bodies in it.")
    if path.exists() and not path.is_file():
        raise InputError("this is a pipe or a device, which ranks cannot share. Save it as a file first.")
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if not head:
        raise InputError("the file is empty. Copy or write it again.")
    return head
