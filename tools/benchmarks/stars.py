"""Star clusters under `p3t`; and the picture of a core collapse: `python -m benchmarks.stars RUN PICTURE`."""

import time
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import pnbody
from benchmarks.report import Entry, table

SHARES = 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9
NEIGHBOURS = 6  # for a star's density (Casertano & Hut 1985)
SPHERE = """
bodies = {}
softening = 0
henon_units = true
component = [{{model = "plummer", binary_fraction = {}}}]
"""


def report(most: int, out: Path) -> str:
    rows: list[list[Entry]] = []
    for count, fraction in ((most // 16, 0), (most // 16, 0.18), (most, 0)):
        (source := out / "stars.toml").write_text(SPHERE.format(count, fraction), encoding="utf-8")
        simulation, duration = pnbody.Simulation(source, threads=1), 5 * (most / 16 / count)
        simulation.advance(duration / 100)  # which loads the kernels
        began = time.process_time()
        simulation.advance(duration)
        seconds, found = (time.process_time() - began) / duration, simulation.diagnostics
        rows.append([count, found["binaries"], seconds, f"{abs(found['energy_error']):.0e}"])
    header = ["Stars", "Binaries", "CPU s per unit of time", "Energy error"]
    return table("Plummer spheres in Hénon's units, on one core, with no output.", header, rows)


def lagrangian_radii(system: pnbody.System) -> np.ndarray:
    """About the density centre, of equal stars."""
    density = KDTree(system.position).query(system.position, [NEIGHBOURS + 1])[0][:, 0] ** -3
    centre = np.average(system.position, axis=0, weights=density)
    return np.quantile(np.linalg.norm(system.position - centre, axis=1), SHARES)


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
def main(run: Path, picture: Path) -> None:
    """Draw a run's Lagrangian radii, and the energy of its binaries."""
    systems = [pnbody.read(path) for path in sorted(run.glob("snapshot_*.hdf5"))]
    times, radii = [each.time for each in systems], np.array([lagrangian_radii(each) for each in systems])
    rows = np.genfromtxt(run / "diagnostics.csv", delimiter=",", names=True)
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    for share, radius in zip(SHARES, radii.T, strict=True):
        (line,) = above.semilogy(times, radius, linewidth=1)
        above.annotate(f" {share:.0%}", (times[-1], radius[-5:].mean()), color=line.get_color(), va="center")
    above.set(ylabel="Radius that holds this share of the stars", xlim=(0, 1.07 * times[-1]))
    below.plot(rows["time"], -rows["binary_energy"] * 6 * len(systems[0]), color="black", linewidth=1)
    below.set(xlabel="Time, in Hénon's units", ylabel="In binaries, kT")
    figure.savefig(picture, dpi=100)
    click.echo(f"The innermost radius is least at t = {times[radii[:, 0].argmin()]:g}.")


if __name__ == "__main__":
    main()
