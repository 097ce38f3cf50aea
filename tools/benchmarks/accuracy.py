"""How near the tree comes to its promise: python -m benchmarks.accuracy [spline] [TOLERANCE ...]

Each entry is the 99th percentile and the worst of the force errors, in units of the tolerance. The promise
is that they stay under 1 and 10.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from benchmarks import systems
from benchmarks.reference import direct_sum, errors, sample
from pnbody.core.bodies import Bodies
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World

# Each has its softening, or several that the bodies take in turn.
Systems = dict[str, tuple[Callable[[int], np.ndarray], float | list[float]]]
SYSTEMS: Systems = {
    "Plummer": (systems.plummer, 0),
    "Hernquist": (systems.hernquist, 0),
    "Hernquist, softened": (systems.hernquist, 0.1),
    "thin disc": (systems.thin_disc, 0),
    "clumps": (systems.clumps, 0),
    "cube": (systems.cube, 0),
    "cube, softened": (systems.cube, 0.1),
    "plane": (systems.plane, 0),
    "line": (systems.line, 0),
    "cubic lattice": (systems.lattice, 0),
    "square lattice": (partial(systems.lattice, dimensions=2), 0),
}
SPLINE_SYSTEMS: Systems = {name: (make, 0.05) for name, (make, length) in SYSTEMS.items() if not length} | {
    "cube, softened over half its width": (systems.cube, 0.35),
    "Plummer, three softenings": (systems.plummer, [0, 0.03, 0.2]),
}
# The size, mass and distance of a clump, in its host's. Each of the two must keep the promise by itself.
UNEQUAL = {
    "host and a dense clump": (1e-3, 1e-3, 3),
    "host and a dense nucleus": (1e-2, 0.1, 0),
    "host and a far, faint clump": (0.3, 1e-4, 100),
}
COUNTS = (4096, 8000, 32768, 216_000)


def main(kernel: str, tolerances: list[float]) -> None:
    def row(name: str, each_count: Iterable[Bodies]) -> None:
        worst = np.max([worst_part(bodies, kernel, tolerances) for bodies in each_count], axis=0)
        print(f"| {name} | " + " | ".join(f"{p99:.2f}, {most:.1f}" for p99, most in worst) + " |", flush=True)

    print("| System | " + " | ".join(f"{tolerance:.0e}" for tolerance in tolerances) + " |")
    print("|---" * (1 + len(tolerances)) + "|")
    for name, (make, lengths) in (SPLINE_SYSTEMS if kernel == "spline" else SYSTEMS).items():
        row(name, (Bodies.of(x, mass=1.0, softening=np.resize(lengths, len(x))) for x in map(make, COUNTS)))
    for name, shape in UNEQUAL.items():
        row(name, (_as_components(systems.unequal_clumps(count, *shape), shape[0] / 100) for count in COUNTS))


def _as_components(parts: list[tuple[np.ndarray, float]], softening: float) -> Bodies:
    bodies = Bodies.joined(
        [Bodies.of(x, mass=mass, component=k, softening=softening) for k, (x, mass) in enumerate(parts)]
    )
    bodies.id[:] = np.arange(len(bodies))
    return bodies


def worst_part(bodies: Bodies, kernel: str, tolerances: list[float]) -> np.ndarray:
    """For each tolerance, the largest 99th percentile of any component, and the worst error."""
    sinks = sample(len(bodies), 10_000)
    exact, _ = direct_sum(bodies.position, bodies.mass, bodies.softening, sinks, kernel)
    parts, rows = [bodies.component[sinks] == k for k in np.unique(bodies.component)], []
    for tolerance in tolerances:
        found = Gravity(World.alone(), 1.0, "tree", tolerance, kernel=kernel)(bodies).acceleration
        error = errors(found[sinks], exact) / tolerance
        rows.append(np.max([np.quantile(error[part], [0.99, 1]) for part in parts], axis=0))
    return np.array(rows)


if __name__ == "__main__":
    asked = [float(argument) for argument in sys.argv[1:] if argument != "spline"]
    main("spline" if "spline" in sys.argv else "plummer", asked or [1e-2, 1e-3, 1e-4, 1e-5])
