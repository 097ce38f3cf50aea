"""Start real ranks from a test."""

import inspect
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

BIN = Path(sys.executable).parent
TESTS = Path(__file__).parent


def mpirun(ranks, *command, timeout=300, **options):
    line = [BIN / "mpirun", "-n", ranks, *command]
    return subprocess.run(list(map(str, line)), capture_output=True, text=True, timeout=timeout, **options)


def on_ranks(ranks, function, *arguments):
    """Call `function(world, *arguments)`, from a test module's top level, and list each rank's result."""
    with tempfile.TemporaryDirectory() as folder:
        call = Path(folder, "call")
        call.write_bytes(pickle.dumps((inspect.getfile(function), function.__name__, arguments)))
        done = mpirun(
            ranks,
            sys.executable,
            __file__,
            call,
            env=os.environ | {"PYTHONPATH": f"{TESTS}:{TESTS.parent}:{TESTS.parent / 'tools'}"},
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return [pickle.loads(Path(folder, str(rank)).read_bytes()) for rank in range(ranks)]


if __name__ == "__main__":
    import runpy
    import traceback

    from pnbody.parallel.world import World

    world, call = World(), Path(sys.argv[1])
    try:
        file, name, arguments = pickle.loads(call.read_bytes())
        result = runpy.run_path(file)[name](world, *arguments)
        call.with_name(str(world.rank)).write_bytes(pickle.dumps(result))
    except BaseException:
        traceback.print_exc()
        world.abort(1)
