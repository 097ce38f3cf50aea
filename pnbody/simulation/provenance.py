"""What a run's bits depend on, besides its settings."""

from functools import cache
from importlib.metadata import version

from pnbody.backends.numba_internals import PROCESSOR


@cache
def provenance() -> dict[str, str]:
    packages = {"pnbody": "pnbody-mpi", "numpy": "numpy", "numba": "numba"}
    versions = {name: version(package) for name, package in packages.items()}
    return versions | {"the CPU": PROCESSOR}


def changes_since(then: dict[str, str]) -> list[str]:
    now = provenance()
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    return [f"{name} was {then[name]} and is {now[name]}" for name in changed]
