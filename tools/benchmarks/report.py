"""Markdown for the results."""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from importlib.metadata import version

Entry = str | float | None
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Entry]]) -> str:
    lines = ["| " + " | ".join(map(_written, row)) + " |" for row in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    return caption + "\n\n" + "\n".join(lines) + "\n"


def _written(entry: Entry) -> str:
    if entry is None or isinstance(entry, str):
        return entry or ""
    if isinstance(entry, int) or entry >= 99.95:
        return f"{entry:,.0f}"
    return f"{entry:#.3g}"


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Hardware: {CORES} cores of {_processor()} ({platform.machine()}), {memory:.0f} GiB. "
        f"Python {platform.python_version()}, numba {version('numba')}."
    )


def _processor() -> str:
    if shutil.which("lscpu"):
        listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
        for line in listing.splitlines():
            if line.strip().startswith("Model name:"):
                return line.partition(":")[2].strip()
    return platform.processor() or "an unnamed processor"
