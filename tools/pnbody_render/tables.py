"""Reading a run's CSV files, to which it may still be adding."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pnbody_render.errors import InputError

Table = dict[str, np.ndarray]


def read_table(path: Path, needed: Iterable[str]) -> Table:
    """The columns by name. The table is empty if there is no such file, or it has no whole row yet."""
    if not path.exists():
        return {}
    try:
        with path.open(encoding="utf-8") as file:
            lines = [line for line in file if line.endswith("\n")]
        if len(lines) < 2:
            return {}
        columns = np.loadtxt(lines[1:], delimiter=",", ndmin=2).T
        table = dict(zip(lines[0].strip().split(","), columns, strict=True))
        if missing := [name for name in needed if name not in table]:
            raise ValueError(f"it has no column {missing[0]}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot read ({error}). Replace it, or move it out of the folder."
        ) from error
    return table
