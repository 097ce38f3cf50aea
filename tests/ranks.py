"""Start real ranks from a test.

A rank takes longer to start than most tests take to run, so those of `on_ranks` sleep until the next call.
"""

import functools
import inspect
import os
import pickle
import runpy
import select
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

BIN = Path(sys.executable).parent
TESTS = Path(__file__).parent
PATIENCE = 300  # seconds


def mpirun(ranks, *command, timeout=PATIENCE, **options):
    line = [BIN / "mpirun", "-n", ranks, *command]
    return subprocess.run(list(map(str, line)), capture_output=True, text=True, timeout=timeout, **options)


def on_ranks(ranks, function, *arguments):
    """Call `function(world, *arguments)`, from a test module's top level, and list each rank's result.

    They work in this process's folder, with its environment. The function must undo what it patches.
    """
    crew = _IDLE.pop(ranks, None) or _Crew(ranks)
    try:
        results = crew.call(inspect.getfile(function), function.__name__, arguments)
    except BaseException:
        crew.launcher.terminate()
        crew.close()
        raise
    _IDLE[ranks] = crew
    dismiss(keeping=13)
    return results


def dismiss(keeping):
    """End the largest crews until at most this many ranks are idle, sparing the last if that will do."""
    while sum(_IDLE) > keeping:
        *earlier, last = _IDLE
        _IDLE.pop(max(earlier) if earlier and last <= keeping else last).close()


class _Crew:
    """One mpirun. A byte in a rank's pipe tells it to make the call, and a byte back says that it has."""

    def __init__(self, ranks):
        self.ranks, self._scratch = ranks, tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self._done, *self._bells = (self._pipe(name) for name in ["done", *range(ranks)])
        self._environment = dict(os.environ)
        path = {"PYTHONPATH": f"{TESTS}:{TESTS.parent}:{TESTS.parent / 'tools'}"}
        line = list(map(str, [BIN / "mpirun", "-n", ranks, sys.executable, __file__, self.folder]))
        with (self.folder / "log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.launcher = subprocess.Popen(line, env=os.environ | path, cwd=self.folder, **streams)

    def _pipe(self, name):
        os.mkfifo(self.folder / f"{name}.pipe")
        return os.open(self.folder / f"{name}.pipe", os.O_RDWR)  # so that opening waits for nobody

    def call(self, *call):
        changes = {name: os.environ.get(name) for name, _ in self._environment.items() ^ os.environ.items()}
        self._environment = dict(os.environ)
        (self.folder / "call").write_bytes(pickle.dumps((Path.cwd(), changes, *call)))
        for bell in self._bells:
            os.write(bell, b".")
        deadline, waiting = time.monotonic() + PATIENCE, self.ranks
        poll = select.poll()
        poll.register(self._done, select.POLLIN)
        while waiting:
            if poll.poll(200):
                waiting -= len(os.read(self._done, waiting))
            assert self.launcher.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline, "The ranks hang."
        return [pickle.loads((self.folder / str(rank)).read_bytes()) for rank in range(self.ranks)]

    def close(self):
        for pipe in (self._done, *self._bells):
            os.close(pipe)
        self.launcher.wait(PATIENCE)
        self._scratch.cleanup()


_IDLE = {}  # by their count of ranks, the last used last


def _serve(folder):
    """Make calls until the pipe closes, as it also does if the tests are killed."""
    from pnbody.parallel.world import World

    world, names_in = World(), functools.cache(runpy.run_path)
    try:
        with (
            (folder / f"{world.rank}.pipe").open("rb", 0) as bell,
            (folder / "done.pipe").open("wb", 0) as done,
        ):
            while bell.read(1):
                here, changes, file, name, arguments = pickle.loads((folder / "call").read_bytes())
                os.chdir(here)
                for variable, value in changes.items():
                    if value is None:
                        os.environ.pop(variable, None)
                    else:
                        os.environ[variable] = value
                result = names_in(file)[name](World(), *arguments)
                (folder / str(world.rank)).write_bytes(pickle.dumps(result))
                done.write(b".")
    except BaseException:
        traceback.print_exc()
        world.abort(1)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
