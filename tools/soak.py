"""Kill a run again and again, resume it on any rank count, and compare it with one that was left alone.

    python tools/soak.py /scratch/soak --kills 50

It reads /proc, so it needs Linux, and it starts all its ranks on this host.
"""

import filecmp
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from pnbody.simulation.folder.lock import NAME as LOCK

BIN = Path(sys.executable).parent
TIME_PER_KILL, TIME_TO_SPARE = 0.25, 1.5  # about 8 and 45 steps, so that the run outlasts its kills
SNAPSHOT_EVERY = 0.14  # no multiple of the step, so that most fall inside one and cannot be resumed from
PATIENCE = 300  # seconds, after which a run hangs; the first may have to compile
AIMS = {"snapshot": 3, "checkpoint": 3, "step": 2, "start": 1}  # what a kill waits for, and how often


class Attempt:
    """One launch of the run."""

    def __init__(self, folder: Path, options: list[str], ranks: int) -> None:
        self.folder, self.ranks = folder, ranks
        self._left_before = self._partial_files()
        line = [BIN / "mpirun", "-n", ranks, BIN / "pnbody", "run", *options, "--resume", "--out", folder]
        self._log = folder.with_suffix(".log")
        with self._log.open("a") as log:
            self._launcher = subprocess.Popen(
                list(map(str, line)), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_for(self, happened: Callable[[], object]) -> None:
        end = time.monotonic() + PATIENCE
        while not happened():
            if self._launcher.poll() is not None:
                raise self._fault(f"ended with status {self._launcher.returncode} before it was killed")
            if time.monotonic() > end:
                self.kill(self.processes())
                raise self._fault("hung")
            time.sleep(0.001)

    def finish(self) -> None:
        try:
            status = self._launcher.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.kill(self.processes())
            raise self._fault("hung") from None
        if status:
            raise self._fault(f"ended with status {status}")

    def processes(self) -> list[int]:
        """The launcher and all that descend from it."""
        found = [self._launcher.pid]
        for process in found:
            for children in Path(f"/proc/{process}/task").glob("*/children"):
                found += map(int, _read(children).split())
        return found

    def rank_processes(self) -> list[int]:
        started = {
            process: _read(Path(f"/proc/{process}/cmdline")).split(b"\0") for process in self.processes()
        }
        return [process for process, words in started.items() if words[1:2] == [bytes(BIN / "pnbody")]]

    def kill(self, victims: list[int], others: tuple[int, ...] = ()) -> None:
        """Kill some processes, and see that the others follow them."""
        for victim in victims:
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        end = time.monotonic() + PATIENCE
        while alive := list(filter(_is_alive, (*victims, *others))):
            if time.monotonic() > end:
                self.kill(alive)
                raise self._fault("lived on without one of its ranks")
            time.sleep(0.01)
        self._launcher.wait()

    def writing(self) -> list[str]:
        """The kinds of file that this launch has begun and not finished."""
        return [name[1:].split("_")[0] for name, _ in self._partial_files() - self._left_before]

    def _partial_files(self) -> set[tuple[str, int]]:
        found = set()
        for path in self.folder.glob(".*.hdf5.partial"):
            with suppress(FileNotFoundError):
                found.add((path.name, path.stat().st_mtime_ns))
        return found

    def _fault(self, what: str) -> click.ClickException:
        return click.ClickException(f"The run {what}. See {self._log}.")


def interrupt(folder: Path, options: list[str], ranks: int, step: int, chance: random.Random) -> str:
    """Launch the run and kill it, near `step` or as it starts. Returns what it was doing when it died."""
    (aim,) = chance.choices(list(AIMS), list(AIMS.values()))
    every = "0s" if aim == "checkpoint" else chance.choice(["0s", "0.1s", "15m"])
    holder = _read(folder / LOCK)
    attempt = Attempt(folder, [*options, "--checkpoint-every", every], ranks)
    attempt.wait_for(lambda: _read(folder / LOCK) != holder)
    everyone, victims = attempt.processes(), [chance.choice(attempt.rank_processes())]
    segments = _shared_memory(everyone)
    if chance.random() < 0.5:
        victims = everyone[::-1]
    if aim != "start":
        attempt.wait_for(lambda: _rows(folder) > step)
    if aim in ("snapshot", "checkpoint"):
        attempt.wait_for(lambda: aim in attempt.writing())
    moment = time.monotonic() + chance.uniform(0, {"start": 0.6, "step": 0.04}.get(aim, 0.015))
    rows = _rows(folder)
    # Or at the next row but one, since a fast host would finish.
    attempt.wait_for(lambda: time.monotonic() > moment or _rows(folder) > rows + 1)
    attempt.kill(victims, tuple(everyone))
    for segment in segments:
        segment.unlink(missing_ok=True)
    doing = next((f"while writing a {kind}" for kind in attempt.writing()), "between writes")
    click.echo(f"Killed {'one' if len(victims) == 1 else 'all'} of {ranks} ranks {doing}")
    return doing


def differences(straight: Path, killed: Path) -> list[str]:
    """What tells the two finished runs apart, besides their settings and their speed."""
    names = {path.name for folder in (straight, killed) for path in folder.iterdir()}
    compared = sorted(names - {"run.toml", "resume.json", "timings.csv"})
    _, unequal, lone = filecmp.cmpfiles(straight, killed, compared, shallow=False)
    if _outline(straight / "timings.csv") != _outline(killed / "timings.csv"):
        unequal.append("timings.csv")
    return [f"{name} differs" for name in unequal] + [f"{name} is in one run only" for name in lone]


def _outline(table: Path) -> list[tuple[bytes, int]]:
    """Each row's step and its number of commas."""
    return [(row.partition(b",")[0], row.count(b",")) for row in _read(table).split(b"\n")]


def _rows(folder: Path) -> int:
    return _read(folder / "diagnostics.csv").count(b"\n")


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_bytes()
    return b""


def _shared_memory(processes: list[int]) -> set[Path]:
    """A killed MPICH leaves these behind, at a megabyte for each rank."""
    maps = b"".join(_read(Path(f"/proc/{process}/maps")) for process in processes)
    return {Path(name.decode()) for name in re.findall(rb"/dev/shm/mpich_\w+", maps)}


def _is_alive(process: int) -> bool:
    state = _read(Path(f"/proc/{process}/stat")).rpartition(b") ")[2][:1]
    return state not in (b"", b"Z") or len(list(Path(f"/proc/{process}/task").glob("*"))) > 1


@click.command(help=__doc__.partition("\n")[0])
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--kills", type=click.IntRange(1), default=50, show_default=True)
@click.option("--bodies", type=click.IntRange(100), default=2000, show_default=True)
@click.option("--most-ranks", type=click.IntRange(1), default=4, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Chooses the moments, victims and rank counts.")
def main(folder: Path, kills: int, bodies: int, most_ranks: int, seed: int) -> None:
    straight, killed, chance = folder / "straight", folder / "killed", random.Random(seed)
    if straight.exists() or killed.exists():
        raise click.UsageError(f"{folder} already holds a soak. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    end = TIME_PER_KILL * kills + TIME_TO_SPARE
    options = (
        f"plummer --bodies {bodies} --gravity tree --t-end {end} --snapshot-every {SNAPSHOT_EVERY}".split()
    )

    Attempt(straight, options, 1).finish()
    rows = _rows(straight)
    steps = sorted(chance.choices(range(round(rows * (1 - TIME_TO_SPARE / end))), k=kills))
    deaths = Counter(interrupt(killed, options, chance.randint(1, most_ranks), s, chance) for s in steps)
    Attempt(killed, options, chance.randint(1, most_ranks)).finish()

    click.echo(f"{kills} kills: {', '.join(f'{count} {doing}' for doing, count in deaths.most_common())}.")
    if faults := differences(straight, killed):
        raise click.ClickException("; ".join(faults))
    snapshots = len(list(killed.glob("snapshot_*")))
    click.echo(f"All {snapshots} snapshots and {rows - 1} rows equal the straight run's, byte for byte.")


if __name__ == "__main__":
    main()
