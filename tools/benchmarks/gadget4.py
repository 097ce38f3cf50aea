"""Two colliding galaxies beside GADGET-4's: python -m benchmarks.gadget4 OURS THEIRS [PICTURE]

Both are snapshots of GADGET's `galaxy` example at the same time. It prints a table, and fails if a figure is
outside its bound. Each W is a float64 direct sum that shares no code with the package.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.reference import direct_sum
from pnbody import io
from pnbody.core.bodies import Bodies
from pnbody.parallel.world import World

G = 43007.1  # kpc, 1e10 Msun, km/s
HALO_SOFTENING, DISC_SOFTENING = 1.0, 0.4
DISCS = {"First disc": (40_001, 50_000), "Second disc": (50_001, 60_000)}  # ids
ENERGY_BOUND, PLACE_BOUND, RADIUS_BOUND = 0.01, 0.5, 0.03


def disc(bodies: Bodies, name: str) -> np.ndarray:
    first, last = DISCS[name]
    return bodies.position[(bodies.id >= first) & (bodies.id <= last)]


def figures(bodies: Bodies) -> dict[str, np.ndarray]:
    softening = np.where(bodies.type == 1, HALO_SOFTENING, DISC_SOFTENING)
    _, potential = direct_sum(bodies.position, G * bodies.mass, softening, kernel="spline")
    found = {"K": bodies.mass @ (bodies.velocity**2).sum(axis=1) / 2, "W": bodies.mass @ potential / 2}
    for name in DISCS:
        position = disc(bodies, name)
        found[f"{name}: median position, kpc"] = centre = np.median(position, axis=0)
        found[f"{name}: half-mass radius, kpc"] = np.median(np.linalg.norm(position - centre, axis=1))
    return found


def compare(ours: Bodies, theirs: Bodies) -> bool:
    """Print the table, and return whether every figure is within its bound."""
    print("| | pnbody | GADGET-4 | Difference | Bound |\n|---|---|---|---|---|")
    agrees = True
    for (name, one), other in zip(figures(ours).items(), figures(theirs).values(), strict=True):
        if one.ndim:
            gap, bound = float(np.linalg.norm(one - other)), PLACE_BOUND
            cells = ["({:.2f}, {:.2f}, {:.2f})".format(*place) for place in (one, other)]
            cells += [f"{gap:.2f}", f"{bound}"]
        else:
            is_energy = name in ("K", "W")
            gap, bound = float(abs(one / other - 1)), ENERGY_BOUND if is_energy else RADIUS_BOUND
            cells = [format(value, ",.0f" if is_energy else ".2f") for value in (one, other)]
            cells += [f"{gap:.2%}", f"{bound:.0%}"]
        print("| " + " | ".join([name, *cells]) + " |")
        agrees &= gap < bound
    return agrees


def draw(runs: dict[str, Bodies], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.7), layout="constrained")
    for axes, (title, bodies) in zip(figure.subplots(1, 2, sharey=True), runs.items(), strict=True):
        for name, colour in zip(DISCS, ("#0072b2", "#d55e00"), strict=True):
            axes.scatter(*disc(bodies, name)[:, :2].T, s=1, c=colour, alpha=0.5, linewidths=0)
        axes.set(title=title, xlim=(-40, 40), ylim=(-40, 40), xlabel="x, kpc", ylabel="y, kpc", aspect=1)
        axes.label_outer()
    figure.savefig(path, dpi=120)


def main(ours: Path, theirs: Path, picture: Path | None = None) -> None:
    one, other = (io.read(World.alone(), path) for path in (ours, theirs))
    if abs(one.time - other.time) > 1e-6:
        sys.exit(f"The snapshots are of different times, {one.time} and {other.time}.")
    if picture:
        draw({"pnbody": one.bodies, "GADGET-4": other.bodies}, picture)
    if not compare(one.bodies, other.bodies):
        sys.exit("A figure is outside its bound.")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
