"""No way of asking gets a run more snapshots than the limit. test_full_disk.py has the disk's own limit."""

import os
from pathlib import Path

import pytest
from ranks import TESTS
from runs import binary, pnbody, run

from pnbody.config import defaults
from pnbody.io.snapshot import least_size
from pnbody.simulation.folder import room


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(line):
    before = contents()
    done = pnbody("run", *line.split(), "--wall-time", "0s")
    assert done.returncode == 2
    assert contents() == before
    (message,) = done.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    "line",
    [
        "kepler --dt 1 --steps 2 --snapshot-every 1e-6",
        "kepler --t-end 2 --snapshot-every 1e-6",
        "kepler --steps 2e6 --snapshot-every 1e-5",
        "plummer --bodies 200 --steps 2e6 --snapshot-every 1e-5",
    ],
)
def test_too_many_are_refused_before_anything_is_made_or_removed(line):
    assert "1,000,000" in refusal(line)
    run("kepler", "old", "--steps 1")
    assert "Raise --snapshot-every" in refusal(f"{line} --out old --overwrite")


def test_nor_does_a_resume_get_past_the_limit():
    run("kepler", "run", "--t-end 1e-4 --snapshot-every 5e-5")
    assert "1,000,000" in refusal("--resume --out run --steps 2e6")


def test_those_already_written_count(monkeypatch):
    monkeypatch.setattr(defaults, "MOST_SNAPSHOTS", 10)
    run("kepler", "run", "--dt 1 --steps 1 --snapshot-every 0.125")
    assert "about 12 snapshots" in refusal("--resume --out run --steps 4 --snapshot-every 1")
    assert "11 snapshots" in run("kepler", "run", "--dt 1 --steps 3 --snapshot-every 1 --resume")


def test_a_run_whose_steps_grow_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(defaults, "MOST_SNAPSHOTS", 5)
    escaping = binary(Path("pair.hdf5"), speed=10)
    done = pnbody("run", escaping, "--steps", 100, "--snapshot-every", 1, "--out", "run")
    assert (done.returncode, "Start a new run from snapshot_0005.hdf5" in done.stderr) == (1, True)
    assert len(list(Path("run").glob("snapshot_*"))) == 6


def test_more_files_than_the_disk_can_name_are_refused(monkeypatch):
    disk = os.statvfs_result((4096, 4096, 10**9, 10**9, 10**9, 1000, 9, 9, 0, 255))
    monkeypatch.setattr(room.os, "statvfs", lambda _: disk)
    assert "more files than" in refusal("kepler --dt 1 --steps 9 --snapshot-every 1")


def test_a_disk_that_counts_nothing_refuses_nothing(monkeypatch):
    monkeypatch.setattr(room.os, "statvfs", lambda _: os.statvfs_result((0,) * 10))
    run("kepler", "run", "--steps 1")


@pytest.mark.parametrize("bodies", [2, 1000])
def test_the_foreseen_size_is_a_little_under_the_true_one(bodies):
    run("plummer", "run", f"--bodies {bodies} --dt 0.01 --steps 1 --snapshot-every 0.005")
    assert 0.8 < least_size(bodies) / Path("run/snapshot_0001.hdf5").stat().st_size <= 1


def test_the_manual_states_the_limit():
    assert f"{defaults.MOST_SNAPSHOTS:,} snapshots" in (TESTS.parent / "docs/running.md").read_text("utf-8")
