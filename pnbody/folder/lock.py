"""One writer for each folder, and nothing to remove by hand after a kill.

The system frees a dead run's `flock` at once, but some cluster file systems have none, or one that other
hosts cannot see. So the holder also names itself in the lock's file and keeps touching it, and where `flock`
proves nothing, a lock counts as free once the touches stop.
"""

import fcntl
import os
import secrets
import socket
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import Self

from pnbody.errors import InputError, RunError

NAME = ".pnbody.lock"
BEAT = 0.5  # seconds between touches
PATIENCE = 15  # seconds without one, after which the holder is dead
DYING = 2  # seconds by which a killed rank may outlive its launcher
SETTLING = 0.3  # seconds in which a rival that also found the lock free will have written its name


class FolderLock:
    """Holds nothing until `take`, which one rank calls."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._holder = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(4)}"
        self._released = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        if self._path:
            with suppress(OSError):
                if _holder(self._path) == self._holder:
                    self._path.unlink()
            self._file.close()

    def take(self, folder: Path) -> None:
        if self._path:
            return
        path = folder / NAME
        self._file = path.open("a")
        try:
            self._contend(path)
        except BaseException:
            self._file.close()
            raise
        self._path = path
        Thread(target=self._beat, args=[path], daemon=True).start()

    def check(self) -> None:
        """Stop a run that slept for so long that another took its folder, even one that has since ended."""
        with suppress(OSError):  # a file server's hiccup proves nothing
            if self._path and _holder(self._path) != self._holder:
                raise RunError(
                    f"{self._path.parent}: another run has taken over this folder, or {NAME} was removed, "
                    "so this one stops. Go on with --resume."
                )

    def _contend(self, path: Path) -> None:
        has_flock = self._flock(path)
        before = _holder(path)
        is_known_dead = has_flock and before.startswith(f"{socket.gethostname()} ")
        if before and not is_known_dead and _beats(path):
            raise _busy(path)
        if _holder(path) not in (before, ""):
            raise _busy(path)
        self._file.truncate(0)
        os.write(self._file.fileno(), self._holder.encode())
        os.fsync(self._file.fileno())
        time.sleep(0 if has_flock else SETTLING)
        if not _holder(path).startswith(self._holder):
            raise _busy(path)
        self._file.truncate(len(self._holder))

    def _flock(self, path: Path) -> bool:
        """False where the file system has none."""
        end = time.monotonic() + DYING
        while True:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > end:
                    raise _busy(path) from None
                time.sleep(BEAT / 10)
            except OSError:
                return False
            else:
                return True

    def _beat(self, path: Path) -> None:
        while not self._released.wait(BEAT):
            with suppress(OSError):
                os.utime(path)


def _holder(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def _beats(path: Path) -> bool:
    """Hosts' clocks differ, so watch for a change and not for an age."""
    first, end = _touched(path), time.monotonic() + PATIENCE
    while time.monotonic() < end:
        time.sleep(BEAT / 2)
        if _touched(path) != first:
            return True
    return False


def _touched(path: Path) -> int | None:
    with suppress(FileNotFoundError), path.open() as file:  # opening it makes NFS look afresh
        return os.fstat(file.fileno()).st_mtime_ns
    return None


def _busy(path: Path) -> InputError:
    host, process, *_ = [*_holder(path).split(), "", ""]
    who = f" (process {process} on {host})" if process else ""
    return InputError(
        f"{path.parent}: another run{who} is writing here. Wait for it, stop it, or choose another --out."
    )
