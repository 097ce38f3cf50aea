"""What the command does. The target is checked before the slow work starts."""

from collections.abc import Generator, Iterable
from contextlib import closing
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pnbody_render import film, targets
from pnbody_render.errors import InputError
from pnbody_render.scene import Scene
from pnbody_render.settings import Settings
from pnbody_render.snapshots import Run, open_run
from pnbody_render.units import size_of
from pnbody_render.writers import WRITERS

FPS = 30
GIF_FPS, GIF_SIZE = 20, (640, 360)
FASTEST_GIF = 50  # browsers slow a faster one down to 10 frames a second
ORBIT_ELEVATION = 30.0  # from straight above, an orbit would only spin the picture
REPORT_FORMATS = ".png", ".pdf", ".svg"


def render(
    source: Path,
    out: str | None,
    overwrite: bool,
    fps: int | None = None,
    seconds: float | None = None,
    time: tuple[float, str] | None = None,
    threads: int = film.CORES,
    **looks: Any,
) -> Path:
    run = open_run(source)
    target, kind = _target(source, out, is_still=time is not None)
    settings = _settings(target, kind, looks)
    fps = fps or (GIF_FPS if kind == ".gif" else FPS)
    if kind == ".gif" and fps > FASTEST_GIF:
        raise InputError(f"{target}: a GIF shows at most {FASTEST_GIF} frames a second. Lower --fps.")
    if kind == ".png":
        times = _still_time(run, time and _in_run_units(run, *time))
    elif time is None:
        times = film.frame_times(run, fps, seconds, camera_moves=bool(settings.orbit))
    else:
        raise InputError(f"{target}: --time is for a single picture. Give -o a name that ends in .png.")

    with (targets.new_file if kind else targets.new_frames)(target, overwrite) as path:
        frames = film.frames(Scene(run, times, settings), threads)
        with closing(frames), closing(_counted(frames, len(times))) as counted:
            WRITERS[kind](path, counted, fps)
    return target


def report(source: Path, out: str | None, overwrite: bool) -> Path:
    from pnbody_render.report import write_report

    run = open_run(source)
    usual = f"{source.stem}_report.png" if source.is_file() else "report.png"
    target = Path(out) if out else run.folder / usual
    if target.suffix.lower() not in REPORT_FORMATS:
        raise InputError(f"{target}: a report is one page. End its name in {', '.join(REPORT_FORMATS)}.")
    with targets.new_file(target, overwrite) as path:
        write_report(run, path)
    return target


def _target(source: Path, out: str | None, is_still: bool) -> tuple[Path, str]:
    """The path, and its key in `WRITERS`."""
    if not out:
        if source.is_file():
            return source.with_suffix(".png"), ".png"
        return (source / "picture.png", ".png") if is_still else (source / "movie.mp4", ".mp4")
    kind = "" if out.endswith("/") else Path(out).suffix.lower()
    if kind not in WRITERS:
        raise InputError(f"{out}: unknown format. End the name in .mp4, .gif or .png, or in / for frames.")
    return Path(out), kind


def _settings(target: Path, kind: str, looks: dict[str, Any]) -> Settings:
    usual: dict[str, Any] = {"size": GIF_SIZE} if kind == ".gif" else {}
    if looks.get("orbit"):
        usual["elevation"] = ORBIT_ELEVATION
    settings = Settings(**usual | looks)
    width, height = settings.size
    if kind == ".mp4" and (width % 2 or height % 2):
        even = f"{width + width % 2}x{height + height % 2}"
        raise InputError(f"{target}: H.264 needs an even width and height. Try --size {even}.")
    return settings


def _in_run_units(run: Run, time: float, name: str) -> float:
    own = run.units.time
    if not name:
        return time
    if not own.name:
        raise InputError(f"{run.folder}: its units have no physical size. Give --time without {name}.")
    time *= size_of(name) / size_of(own.name) / own.factor
    return next((end for end in run.times[[0, -1]].tolist() if isclose(time, end, rel_tol=1e-6)), time)


def _still_time(run: Run, time: float | None) -> np.ndarray:
    first, last = run.times[[0, -1]].tolist()
    if time is not None and not first <= time <= last:
        raise InputError(
            f"{run.folder}: --time {time:g} is outside the run. Give one from {first} to {last}."
        )
    return np.array([last if time is None else time])


def _counted(frames: Iterable[Image.Image], count: int) -> Generator[Image.Image, None, None]:
    """With a bar on a terminal, and a line for each tenth in a log."""
    console = Console()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        for done, frame in enumerate(bar.track(frames, count, description="Drawing"), 1):
            yield frame
            if not console.is_interactive and count > 1 and 10 * done // count > 10 * (done - 1) // count:
                console.out(f"Frame {done} of {count}", highlight=False)
