"""The plot of time against error."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.codes import CODES, Point

# One for each code, from Okabe and Ito's palette for colour-blind readers.
STYLES = [("#0072B2", "o-"), ("#56B4E9", "o--"), ("#D55E00", "s-"), ("#009E73", "^-"), ("#CC79A7", "D-")]


def draw(curves: dict[str, dict[str, list[Point]]], count: int, path: Path) -> None:
    """`curves` is by system, then by code."""
    figure = Figure(figsize=(1 + 3.6 * max(len(curves), 2), 4.4), layout="constrained")
    panels = figure.subplots(1, len(curves), sharex=True, sharey=True, squeeze=False)[0]
    styles = dict(zip(CODES, STYLES, strict=True))
    for panel, (system, codes) in zip(panels, curves.items(), strict=True):
        for code, points in codes.items():
            colour, marks = styles[code]
            errors, seconds = zip(*sorted((point.error, point.seconds) for point in points), strict=True)
            panel.loglog(errors, seconds, marks, color=colour, label=code, markersize=5)
        panel.set(title=system, xlabel="99th-percentile force error")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("CPU seconds on one core")
    panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].yaxis.set_minor_formatter(NullFormatter())
    figure.suptitle(f"One force evaluation of {count:,} bodies")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=130)
