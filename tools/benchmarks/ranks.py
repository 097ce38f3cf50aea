"""Measuring in fresh processes.

Even one rank starts through mpirun, because a direct child would inherit this process's peak memory.
"""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pnbody.parallel.world import World

BIN = Path(sys.executable).parent
Result = TypeVar("Result")


def on_ranks(ranks: int, function: Callable[..., Result], *arguments: Any) -> list[Result]:
    """Each rank's result of `function(world, *arguments)`."""
    with tempfile.TemporaryDirectory() as folder:
        call = Path(folder, "call")
        call.write_bytes(pickle.dumps((function, arguments)))
        subprocess.run(
            [BIN / "mpirun", "-n", str(ranks), sys.executable, "-m", __name__, call],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return [pickle.loads(Path(folder, str(rank)).read_bytes()) for rank in range(ranks)]


def peak_memory() -> int:
    """Of this process, in bytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _answer(call: Path) -> None:
    world = World()
    try:
        function, arguments = pickle.loads(call.read_bytes())
        call.with_name(str(world.rank)).write_bytes(pickle.dumps(function(world, *arguments)))
    except BaseException:
        traceback.print_exc()
        world.abort(1)


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
