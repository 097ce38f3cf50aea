"""Make runs from a test, and read what they write."""

import io
import signal
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import CompletedProcess

import h5py
import numpy as np
from ranks import BIN, mpirun, on_ranks

from pnbody.cli import main
from pnbody.core.bodies import Bodies
from pnbody.core.units import SYSTEMS
from pnbody.io.snapshot import write_snapshot
from pnbody.parallel.world import World


def pnbody(*arguments, ranks=None):
    """The command, in this process or else under an mpirun of its own."""
    if ranks:
        return mpirun(ranks, BIN / "pnbody", *arguments)
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)}
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(list(map(str, arguments)))
        except SystemExit as end:
            return CompletedProcess(arguments, end.code, out.getvalue(), err.getvalue())
        finally:
            for each, handler in handlers.items():
                signal.signal(each, handler)


def _as_a_rank(_, arguments):
    return pnbody(*arguments)


def succeed(*arguments, ranks=None):
    """A command that must succeed, in this process or on ranks that are kept. Returns what it printed."""
    ends = on_ranks(ranks, _as_a_rank, arguments) if ranks else [pnbody(*arguments)]
    for done in ends:
        assert (done.returncode, done.stderr) == (0, ""), ends[0].stdout + ends[0].stderr + done.stderr
    return "".join(done.stdout for done in ends)


def run(source, folder, options="", ranks=None):
    return succeed("run", source, "--out", folder, *options.split(), ranks=ranks)


def written(text):
    Path("run.toml").write_text(text)
    return "run.toml"


def file_of(path, position, *, time=0.0, units="nbody", kernel="plummer", **columns):
    """Write a file of bodies."""
    bodies = Bodies.of(position, **columns)
    forces = np.zeros_like(bodies.position), np.zeros_like(bodies.mass)
    write_snapshot(
        World.alone(),
        path,
        bodies,
        *forces,
        time=time,
        step=0,
        units=SYSTEMS[units],
        components=["all"],
        kernel=kernel,
    )
    return path


def binary(path, separation=1.0, speed=1.0, **more):
    """Two masses of 1/2 about the origin. With the defaults their orbit is a circle, of period 2π."""
    sides = np.array([[0.5], [-0.5]])
    return file_of(path, sides * [separation, 0, 0], velocity=sides * [0, speed, 0], mass=0.5, **more)


def table(path):
    return np.atleast_1d(np.genfromtxt(path, delimiter=",", names=True))


def snapshot(path):
    """The time, and the datasets by their paths."""
    with h5py.File(path) as file:
        groups = [group for name, group in file.items() if name.startswith("PartType")]
        datasets = {dataset.name[1:]: dataset[...] for group in groups for dataset in group.values()}
        return datasets | {"Time": np.float64(file["Header"].attrs["Time"])}


def snapshots(folder):
    return [snapshot(path) for path in sorted(folder.glob("snapshot_*.hdf5"))]


def bits(folder):
    """All that neither the rank count nor a repeat may change."""
    found = {name: (folder / name).read_bytes() for name in ("diagnostics.csv", "run.toml")}
    for number, datasets in enumerate(snapshots(folder)):
        found |= {f"{number}/{name}": values.tobytes() for name, values in datasets.items()}
    return found


def outcome(folder):
    """Its `bits` and its collisions, without run.toml, which records the threads."""
    folder = Path(folder)
    return bits(folder) | {
        "run.toml": None,
        "collisions.csv": [*map(Path.read_bytes, folder.glob("collisions.csv"))],
    }


def run_in_parts(source, folder, options):
    """Stopped five times, and then finished on three ranks."""
    for _ in range(5):
        assert (
            pnbody(
                "run", source, *options.split(), f"--out={folder}", "--resume", "--wall-time=0s"
            ).returncode
            == 75
        )
    run(source, folder, f"{options} --resume", ranks=3)


def by_id(path):
    """A snapshot's datasets by their names, with all types together and in id order."""
    parts = {}
    for place, values in snapshot(path).items():
        if "/" in place:
            parts.setdefault(place.partition("/")[2], []).append(values)
    order = np.argsort(np.concatenate(parts["ParticleIDs"]))
    return {name: np.concatenate(values)[order] for name, values in parts.items()}


class Interrupter:
    """In place of a run's `StopWatch`: it stops the run when asked for the `patience`-th time, if ever."""

    def __init__(self, patience=0):
        self.patience = patience

    def reason(self, needed):
        self.patience -= 1
        return None if self.patience else "the test"

    def limit(self, wall_time): ...

    def defer_interrupt(self): ...
