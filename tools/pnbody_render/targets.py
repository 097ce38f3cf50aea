"""Putting a result in its place. It appears only when whole, and replaces only what this tool wrote."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pnbody_render.errors import InputError

SIGNATURE = "Made by pnbody-render"  # in the metadata of every file
FRAME = re.compile(r"frame_\d{5,}\.png")


@contextmanager
def new_file(target: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary path, which becomes `target` if the block succeeds."""
    with _writing(target):
        place = Path(os.path.realpath(target))
        if place.exists():
            _check_replaceable(target, overwrite)
        with _scratch(place.parent) as scratch:
            yield scratch / target.name
            (scratch / target.name).replace(place)


@contextmanager
def new_frames(folder: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary folder, whose frames take the place of those in `folder` if the block succeeds."""
    with _writing(folder):
        earlier = [path for path in folder.glob("*.png") if FRAME.fullmatch(path.name)]
        for path in earlier:
            _check_replaceable(path, overwrite)
        with _scratch(folder) as scratch:
            yield scratch
            for path in earlier:
                path.unlink()
            for path in list(scratch.iterdir()):
                path.replace(folder / path.name)


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not path.is_file():
        raise InputError(f"{path} is there already, and is not a file. Choose another -o.")
    if overwrite or path.stat().st_size == 0:
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(SIGNATURE.encode()) < 0:
            raise InputError(
                f"{path} was not made by pnbody-render. Choose another -o, or replace it with --overwrite."
            )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Inside the folder, so that moving a file out of it is atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".render-", dir=folder) as scratch:
        yield Path(scratch)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{target}: cannot write ({error.strerror or error}). Check the folder and its free space, "
            "or choose another -o."
        ) from error
