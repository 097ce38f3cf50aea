"""Files of bodies. A format is told by a file's first bytes, never by its name.

A format is a module with a `NAME`, `recognises(head)` and `read(world, path)`, and an entry in `FORMATS`.
Its `read` returns this rank's share, in file order, without talking to other ranks. It raises `InputError`
with a cause and a mend; the file's name is added here.
"""

import math
from pathlib import Path

import numpy as np

from pnbody.errors import InputError
from pnbody.formats import gadget_binary, gadget_hdf5, table
from pnbody.formats.checks import check_bodies
from pnbody.formats.contents import Contents
from pnbody.parallel.world import World

__all__ = ["Contents", "check_bodies", "read"]

FORMATS = (gadget_binary, gadget_hdf5, table)
HEAD_BYTES = 4096  # enough to tell any of the formats


def read(world: World, path: str | Path, columns: str | None = None) -> Contents:
    """This rank's share of a file's bodies, checked. Collective."""
    with world.together():
        try:
            contents = _read_share(world, Path(path), columns)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except OSError as error:
            raise InputError(
                f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
            ) from error
    check_bodies(world, contents.bodies, str(path))
    return contents


def _read_share(world: World, path: Path, columns: str | None) -> Contents:
    head = _head(path)
    reader = next((reader for reader in FORMATS if reader.recognises(head)), None)
    if reader is None:
        known = " or ".join(reader.NAME for reader in FORMATS)
        raise InputError(f"not in a format that pnbody reads. Convert it to {known}.")
    with np.errstate(invalid="ignore"):  # widening a NaN can warn, and `check_bodies` says it better
        contents = table.read(world, path, columns) if reader is table else reader.read(world, path)
    if not math.isfinite(contents.time):
        raise InputError(f"its time is {contents.time}. Correct the file's header.")
    return contents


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
