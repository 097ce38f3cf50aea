"""The built-in run files. The first line of each is a comment that says what it is."""

from pathlib import Path

DEFAULT = "galaxies"
SCENARIOS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def description(name: str) -> str:
    return SCENARIOS[name].read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
