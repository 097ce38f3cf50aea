"""The tutorial's simulations are accepted as printed, though cut short here, and its pictures exist."""

import re

import pytest
from ranks import TESTS
from runs import pnbody

DOCS = TESTS.parent / "docs"
TUTORIAL = (DOCS / "tutorial.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", re.findall(r"^pnbody (.*)", TUTORIAL, re.MULTILINE))
def test_the_tutorials_commands_run(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorter = [] if "--steps" in line else ["--t-end", 0.04]
    done = pnbody(*line.split(), *shorter, *(["--copies", 1] if line.startswith("chaos") else []))
    assert (done.returncode, done.stderr) == (0, "")


def test_the_tutorials_links_and_pictures_exist():
    targets = re.findall(r"\]\((.*?)\)", TUTORIAL)
    assert targets and [target for target in targets if not (DOCS / target).exists()] == []


def test_the_laboratorys_example_finds_the_escape():
    text, names = (DOCS / "laboratory.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1], names)
    assert names["orbit"].escape.id == 1
