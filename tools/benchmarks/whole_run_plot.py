"""The chart of whole runs: CPU time against force error, and against energy error."""

from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

if TYPE_CHECKING:
    from benchmarks.whole_run import Figures

BLUE, ORANGE = "#0072B2", "#D55E00"  # from Okabe and Ito's palette for colour-blind readers
ERRORS = {"force_error": "99th-percentile force error", "energy_error": "Energy error"}


def draw(theirs: "Figures", ours: dict[float | None, "Figures"], t_end: float, path: Path) -> None:
    """`ours` is by tolerance, with None for the defaults."""
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = figure.subplots(1, len(ERRORS), sharey=True)
    for panel, (error, label) in zip(panels, ERRORS.items(), strict=True):
        _points(panel, error, theirs, ours)
        errors = [getattr(run, error) for run in (theirs, *ours.values())]
        panel.set(xlabel=label, xlim=(min(errors) / 6, max(errors) * 2), ymargin=0.15)  # room for the notes
        panel.grid(alpha=0.3)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if axis is panel.yaxis else (1, 3)))
            axis.set_minor_formatter(NullFormatter())
        panel.xaxis.set_major_formatter(lambda value, _: _short(value))
        panel.yaxis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("CPU seconds on one core")
    figure.suptitle(
        f"GADGET's two galaxies, run to t = {t_end:g}. Lower is faster, and left is more accurate."
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def _points(panel: Axes, error: str, theirs: "Figures", ours: dict[float | None, "Figures"]) -> None:
    def place(run: "Figures") -> tuple[float, float]:
        return getattr(run, error), run.seconds

    panel.loglog(*place(theirs), "s", color=ORANGE, markersize=8, label="GADGET-4")
    panel.axvline(getattr(theirs, error), color=ORANGE, linestyle=":", linewidth=1)
    curve = [place(run) for tolerance, run in ours.items() if tolerance]
    panel.loglog(*zip(*curve, strict=True), "o-", color=BLUE, label="pnbody, at the tolerance shown")
    if None in ours:
        panel.loglog(
            *place(ours[None]), "D", color=BLUE, mfc="white", label="pnbody's defaults, 50 snapshots"
        )
    _note(panel, f"{theirs.seconds:.0f} s", place(theirs), ORANGE, side=-1)
    for tolerance, run in ours.items():
        speed = f"{theirs.seconds / run.seconds:.1f}× as fast"
        if tolerance:
            _note(panel, f"{_short(tolerance)}: {speed}", place(run), BLUE, side=-1)
        else:
            _note(panel, speed, place(run), BLUE, side=1)


def _note(panel: Axes, text: str, place: tuple[float, float], colour: str, side: int) -> None:
    """Below a point and to its left, or above and to its right: off a curve that falls to the right."""
    panel.annotate(
        text,
        place,
        (6 * side, 6 * side),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center",
        color=colour,
        fontsize=9,
    )


def _short(value: float) -> str:
    """As in 3e-3."""
    digits, exponent = f"{value:.2e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"
