import sys

import pytest
from ranks import mpirun
from runs import binary, pnbody

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize("line", ["--no-such-option", "--dt -1", "missing.dat", "coincident.hdf5"])
def test_bad_input_gets_one_message_and_makes_nothing(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    binary(tmp_path / "coincident.hdf5", separation=0)
    done = pnbody("run", *line.split(), ranks=3)
    assert done.returncode == 2
    assert done.stderr.count("Error") == 1
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert not (tmp_path / "runs").exists()


def test_help_is_printed_once():
    assert pnbody("run", "--help", ranks=3).stdout.count("Usage:") == 1


FAULT_ON_RANK_1 = """
from pnbody import cli, simulation
from pnbody.parallel.world import World

if World().rank == 1:
    simulation.Simulation.step_towards = lambda *_: 1 / 0
cli.main()
"""


def test_a_fault_on_one_rank_ends_them_all(tmp_path):
    done = mpirun(3, sys.executable, "-c", FAULT_ON_RANK_1, "run", "plummer", "--out", tmp_path)
    assert done.returncode == 1
    assert "Rank 1 failed" in done.stderr and "ZeroDivisionError" in done.stderr
