"""How well the spheres keep still with default settings: `python -m benchmarks.equilibrium --out DIR`.

The runs resume, so the command can be stopped and given again.
"""

import subprocess
import sys
from pathlib import Path

import click
import numpy as np

import pnbody
from benchmarks.report import Entry, table
from pnbody import models
from pnbody.config.defaults import rounded
from pnbody.models.eddington import radii

SPHERES = "plummer", "hernquist", "king", "nfw"
FRACTIONS = 0.1, 0.5, 0.9
SNAPSHOTS = 20
CENTRAL = 0.1  # the share of the bodies whose mean is the density centre
HEADER = [
    "Model",
    "End",
    "Steps",
    "First virial ratio",
    "10% radius",
    "50% radius",
    "90% radius",
    "Energy error",
]


def crossing_time(model: str) -> float:
    """G M^(5/2) / (2 |E|)^(3/2), with G = M = 1. In equilibrium 2 |E| = |W| = ∫ M(r)² / 2r² dr."""
    radius = radii(1e-4, 1e6)
    return (
        float(np.trapezoid(models.MODELS[model]().enclosed(radius) ** 2 / (2 * radius), np.log(radius)))
        ** -1.5
    )


def lagrangian_radii(position: np.ndarray) -> np.ndarray:
    """Of equal masses, about the centre of spheres that shrink onto the densest tenth."""
    centre = np.median(position, axis=0)
    for share in np.maximum(0.8 ** np.arange(1, 30), CENTRAL):
        distance = np.linalg.norm(position - centre, axis=1)
        centre = position[distance <= np.quantile(distance, share)].mean(axis=0)
    return np.quantile(np.linalg.norm(position - centre, axis=1), FRACTIONS)


def run(model: str, out: Path, bodies: int, crossings: float) -> Path:
    every = rounded(crossings * crossing_time(model) / SNAPSHOTS)
    end = every * np.ceil(crossings * crossing_time(model) / every)
    source, folder = out / f"{model}.toml", out / model
    source.write_text(f'units = "nbody"\n\n[[component]]\nmodel = "{model}"\n')
    options = f"--resume --bodies {bodies} --t-end {end:.6g} --snapshot-every {every}".split()
    command = [sys.executable, "-m", "pnbody", "run", str(source), "--out", str(folder), *options]
    if status := subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(status)
    return folder


def row(folder: Path) -> list[Entry]:
    log = np.genfromtxt(folder / "diagnostics.csv", delimiter=",", names=True)
    found = np.array(
        [lagrangian_radii(pnbody.read(p).position) for p in sorted(folder.glob("snapshot_*.hdf5"))]
    )
    return [
        folder.name,
        f"{log['time'][-1]:g}",
        int(log["step"][-1]),
        f"{-2 * log['kinetic'][0] / log['potential'][0]:.4f}",
        *(f"{change:.2%}" for change in np.abs(found / found[0] - 1).max(axis=0)),
        f"{np.abs(log['energy_error']).max():.1e}",
    ]


@click.command(help=__doc__)
@click.argument("names", metavar="[MODEL]...", nargs=-1, type=click.Choice(SPHERES))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="For the runs.")
@click.option("--bodies", default=1e5, type=click.FloatRange(100), show_default=True)
@click.option("--crossings", default=10.0, type=click.FloatRange(0, min_open=True), show_default=True)
def main(names: tuple[str, ...], out: Path, bodies: float, crossings: float) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = [row(run(model, out, int(bodies), crossings)) for model in names or SPHERES]
    caption = (
        f"{bodies:,.0f} bodies for {crossings:g} crossing times, with default settings. For each Lagrangian "
        "radius about the density centre, the largest change from the start in any snapshot."
    )
    click.echo(table(caption, HEADER, rows))


if __name__ == "__main__":
    main()
