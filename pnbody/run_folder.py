"""A run's folder. Whoever creates its run.toml owns it, so two runs that start together cannot share one.

Only one rank may call what changes the folder.
"""

import csv
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pnbody.errors import InputError, RunError
from pnbody.run_file import RunFile

RUNS = Path("runs")
OUR_FILES = re.compile(
    r"run\.toml|diagnostics\.csv|timings\.csv|snapshot_\d{4,}\.hdf5|\.snapshot_\d{4,}\.hdf5\.partial"
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def snapshot(self, number: int) -> Path:
        return self.path / f"snapshot_{number:04}.hdf5"

    def append(self, name: str, row: Mapping[str, float]) -> None:
        """Add a row to a CSV file, after a header if it is the first. Floats keep every digit."""
        path = self.path / name
        try:
            with path.open("a", newline="") as file:
                table = csv.DictWriter(file, list(row), lineterminator="\n")
                if file.tell() == 0:
                    table.writeheader()
                table.writerow(row)
        except OSError as error:
            raise RunError(
                f"{path}: cannot write ({error.strerror}). Check the folder, its free space and your quota."
            ) from error


def check(run: RunFile) -> None:
    """Refuse now, and without changing anything, a folder that `claim` would refuse after the slow start."""
    if run.settings.out:
        with _claiming(run):
            _replaceable(Path(run.settings.out), run)


def claim(run: RunFile) -> RunFolder:
    """Make the run's folder, or clear it if asked to, and record the run in it."""
    with _claiming(run):
        path = Path(run.settings.out) if run.settings.out else _new_folder(run.source.stem)
        for file in _replaceable(path, run):
            file.unlink()
        path.mkdir(parents=True, exist_ok=True)
        try:
            with (path / "run.toml").open("x", encoding="utf-8") as record:
                record.write(run.as_toml())
        except FileExistsError:
            raise _taken(path) from None
    return RunFolder(path)


def _new_folder(name: str) -> Path:
    RUNS.mkdir(exist_ok=True)
    for number in count(1):
        path = RUNS / (name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


def _replaceable(folder: Path, run: RunFile) -> list[Path]:
    """The files of an earlier run in the folder, if this run may remove them."""
    try:
        files = [file for file in folder.iterdir() if OUR_FILES.fullmatch(file.name)]
    except FileNotFoundError:
        return []
    if files and not run.settings.overwrite:
        raise _taken(folder)
    needed = {os.path.realpath(path) for path in (run.source, run.input) if path}
    for file in files:
        if os.path.realpath(file) in needed:
            raise InputError(
                f"{file} is this run's own input, and --overwrite would remove it. Choose another --out."
            )
    return files


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} already holds a run. Choose another --out, or replace it with --overwrite.")


@contextmanager
def _claiming(run: RunFile) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = run.settings.out or RUNS
        raise InputError(f"{folder}: cannot hold a run ({error.strerror}). Choose another --out.") from error
