"""Whole runs on a cache that they cannot write."""

import os
import shutil

import pytest
from ranks import BIN, mpirun

from pnbody import warm_up
from pnbody.errors import InputError
from pnbody.kernels.compiling import CACHE

# Root writes anywhere unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

COUNTING = """
from numba.core import event
from pnbody.cli import main
with event.install_recorder("numba:compile") as recorder:
    try:
        main()
    finally:
        print(f"compiled {len(recorder.buffer)}")  # in one piece, or two ranks' words can mingle
"""


def run_with(cache, tmp_path):
    line = [BIN / "python", "-c", COUNTING, "run", "--bodies", 5000, "--steps", 9, "--out", tmp_path / "run"]
    return mpirun(2, *AS_A_USER, *line, env=os.environ | {"PNBODY_CACHE": str(cache)})


@pytest.mark.mpi
def test_a_filled_cache_may_be_copied_and_read_only(tmp_path):
    unfinished = shutil.ignore_patterns("*.part")  # of a process that is compiling other kernels just now
    shutil.copytree(CACHE, tmp_path / "cache" / CACHE.name, ignore=unfinished).chmod(0o555)
    done = run_with(tmp_path / "cache", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("compiled 0") == 2


@pytest.mark.mpi
def test_an_empty_read_only_cache_is_refused_before_the_run(tmp_path):
    (tmp_path / "cache").mkdir(0o555)
    done = run_with(tmp_path / "cache", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Set PNBODY_CACHE" in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_cache_that_could_not_take_a_kernel_is_not_marked_as_filled(world, tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "CACHE", tmp_path)
    monkeypatch.setattr(warm_up, "UNSAVED", [OSError(28, "No space left on device")])
    with pytest.raises(InputError, match="No space left on device"):
        warm_up.warm_up(world, 1e-3, lambda: None)
    assert not any(tmp_path.iterdir())
