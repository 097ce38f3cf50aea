"""How near the tree comes to its promise: python -m benchmarks.accuracy [spline] [TOLERANCE ...]

Each entry is the 99th percentile and the worst of the force errors, in units of the tolerance. The promise
is that they stay under 1 and 10.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import systems
from benchmarks.reference import direct_sum, errors, sample
from pnbody.bodies import Bodies
from pnbody.gravity import Gravity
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
COUNTS = (4096, 8000, 32768, 216_000)


def main(kernel: str, tolerances: list[float]) -> None:
    print("| System | " + " | ".join(f"{tolerance:.0e}" for tolerance in tolerances) + " |")
    print("|---" * (1 + len(tolerances)) + "|")
    for name, (make, lengths) in (SPLINE_SYSTEMS if kernel == "spline" else SYSTEMS).items():
        worst = np.zeros((len(tolerances), 2))
        for position in map(make, COUNTS):
            sinks = sample(len(position), 10_000)
            bodies = Bodies.of(position, mass=1.0, softening=np.resize(lengths, len(position)))
            exact, _ = direct_sum(position, 1.0, bodies.softening, sinks, kernel)
            for row, tolerance in zip(worst, tolerances, strict=True):
                found = Gravity(World.alone(), 1.0, "tree", tolerance, kernel=kernel)(bodies).acceleration
                np.maximum(row, np.quantile(errors(found[sinks], exact), [0.99, 1]) / tolerance, out=row)
        print(f"| {name} | " + " | ".join(f"{p99:.2f}, {most:.1f}" for p99, most in worst) + " |", flush=True)


if __name__ == "__main__":
    asked = [float(argument) for argument in sys.argv[1:] if argument != "spline"]
    main("spline" if "spline" in sys.argv else "plummer", asked or [1e-2, 1e-3, 1e-4, 1e-5])
