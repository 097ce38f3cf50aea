"""Time against measured force error, for pnbody and for the peers that are installed."""

import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import systems
from benchmarks.codes import CODES, IN_A_RUN, ONE_CALL, SAMPLE, Point, Problem
from benchmarks.report import Entry, ratio, table

SYSTEMS = {
    "plummer": ("Plummer sphere", systems.plummer),
    "hernquist": ("Hernquist sphere", systems.hernquist),
    "galaxy": ("Disc galaxy", systems.galaxy),
}
ERRORS = (1e-2, 1e-3, 1e-4)

Curves = dict[str, dict[str, list[Point]]]  # by system, then by code


def report(count: int, chosen: Sequence[str], out: Path) -> str:
    """Measure the chosen systems, and report on all that `out` holds for this count of bodies."""
    from benchmarks.plot import draw

    files = {name: out / f"peers-{name}-{count}.json" for name in SYSTEMS}
    for name in chosen:
        files[name].write_text(json.dumps(_measure(name, count)))
    curves = {SYSTEMS[name][0]: _load(file) for name, file in files.items() if file.exists()}
    draw(curves, count, out / "time-against-error.png")
    return "\n".join([_comparison(curves, count), _points(curves), _versions()])


def _measure(system: str, count: int) -> dict[str, list[Point]]:
    problem, curves = Problem(SYSTEMS[system][1](count)), {}
    for name, code in CODES.items():
        if find_spec(code.package):
            print(f"{system}: {name}", file=sys.stderr)
            curves[name] = list(code.curve(problem))
    return curves


def _load(file: Path) -> dict[str, list[Point]]:
    return {code: [Point(*row) for row in rows] for code, rows in json.loads(file.read_text()).items()}


def seconds_at(points: Sequence[Point], error: float) -> float | None:
    """By log-log interpolation. None outside the measured range."""
    errors, seconds = np.log(sorted((point.error, point.seconds) for point in points)).T
    if not errors[0] <= np.log(error) <= errors[-1]:
        return None
    return float(np.exp(np.interp(np.log(error), errors, seconds)))


def _comparison(curves: Curves, count: int) -> str:
    rows: list[list[Entry]] = []
    for system, codes in curves.items():
        for error in ERRORS:
            times = {code: seconds_at(points, error) for code, points in codes.items()}
            rows.append([system, f"{error:.0e}", *(_entry(code, times) for code in _measured(curves))])
    caption = (
        f"CPU seconds on one core for the forces on {count:,} unsoftened bodies, interpolated to a "
        f"99th-percentile error (of {min(SAMPLE, count):,} bodies against direct sums). In brackets, a "
        "peer's time over pnbody's in a run, and over one call. A blank is outside the measured range."
    )
    return table(caption, ["System", "Error", *_measured(curves)], rows)


def _measured(curves: Curves) -> list[str]:
    return [code for code in CODES if any(code in codes for codes in curves.values())]


def _entry(code: str, times: dict[str, float | None]) -> Entry:
    seconds = times.get(code)
    if seconds is None or code in (IN_A_RUN, ONE_CALL):
        return seconds
    ratios = (ratio(seconds, times[ours]) for ours in (IN_A_RUN, ONE_CALL))
    return f"{seconds:.3g} ({', '.join(f'{each:.1f}×' if each else '–' for each in ratios)})"


def _points(curves: Curves) -> str:
    rows: list[list[Entry]] = [
        [system, code, point.setting, f"{point.error:.1e}", point.seconds]
        for system, codes in curves.items()
        for code, points in codes.items()
        for point in points
    ]
    return table("The measured points.", ["System", "Code", "Setting", "Error", "CPU seconds"], rows)


def _versions() -> str:
    peers = [code.package for code in CODES.values() if code.package != "pnbody"]
    found = [f"{name} {version(name) if find_spec(name) else 'is not installed'}" for name in peers]
    return f"Peers: {', '.join(found)}.\n"
