"""Writing so that a kill, a power cut or a full disk leaves a file whole or as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pnbody.errors import RunError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # h5py raises either
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise RunError(
            f"{path}: cannot write ({cause}). Check the folder, its free space and your quota."
        ) from error


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def reserve(path: Path, size: int) -> None:
    """Claim a file's space now: a full disk shows itself here, and not in a write that MPI may hush up."""
    path.touch()
    with path.open("r+b") as file:
        if hasattr(os, "posix_fallocate"):  # macOS has none
            os.posix_fallocate(file.fileno(), 0, size)


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def publish(path: Path) -> None:
    """Give a finished partial file its name."""
    flush(partial_name(path))
    partial_name(path).replace(path)
    with suppress(OSError):  # some file systems cannot flush a folder
        flush(path.parent)


def discard_partial(path: Path) -> None:
    with suppress(OSError):  # it was published, or never made
        partial_name(path).unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write under, which becomes `path` if the block succeeds."""
    try:
        with writing(path):
            yield partial_name(path)
            publish(path)
    finally:
        discard_partial(path)
