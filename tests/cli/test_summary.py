"""A run says what acts on its bodies, and what looks like a slip."""

from pathlib import Path

import pytest
from runs import pnbody, run, succeed

SATELLITE = """
units = "galactic"
bodies = 200
steps = 1
merge_distance = "1 pc"
body = [{name = "hole", mass = 0, position = [9, 0, 0]}]
component = [{model = "plummer", mass = "1e8 Msun", position = [20, 0, 0], velocity = [0, 150, 0]}]
field = [{model = "milky-way"}]
"""


@pytest.fixture(autouse=True)
def satellite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("satellite.toml").write_text(SATELLITE)


def test_fields_and_collisions_are_listed_and_missed_when_a_snapshot_starts_a_run():
    said = run("satellite.toml", "first")
    for row in ("Components hole 1, plummer 200", "Fields     milky-way", "merge within 0.001 kpc"):
        assert row in said
    assert "about the centre of mass" in said and "Warning" not in said
    assert "does not hold its run's fields and collisions" in run(
        "first/snapshot_0001.hdf5", "next", "--steps 0"
    )


def test_a_mass_without_its_unit_brings_a_warning():
    Path("satellite.toml").write_text(SATELLITE.replace('"1e8 Msun"', "1e8"))
    assert "speed of light. Check the units: a plain mass is in 1e10 Msun" in run(
        "satellite.toml", "run", "--steps 0"
    )


def test_a_resume_that_finds_nothing_says_so():
    line = "run", "--resume", "--out", "typo", "--bodies", 100
    assert "Nothing was resumed" in succeed(*line, "--steps", 1)
    assert "Nothing was resumed" not in succeed(*line, "--steps", 2)


def test_a_run_file_is_not_taken_for_a_table():
    done = pnbody("convert", "satellite.toml", "bodies.hdf5")
    assert done.returncode == 2 and "this is a run file" in done.stderr
