"""GADGET's HDF5 layout, as GADGET-4 and pnbody write it.

Every rank checks every dataset against the header before it reads a row, so all find the same fault.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pnbody.errors import InputError
from pnbody.formats.contents import Contents, Memory
from pnbody.formats.gadget_header import Columns, Header, damaged
from pnbody.formats.layout import DATASETS, GROUP, UNIT_ATTRIBUTES, VERSION
from pnbody.parallel.world import World
from pnbody.units import SYSTEMS, Units

if TYPE_CHECKING:
    import h5py

NAME = "GADGET HDF5"
SIGNATURE = b"\x89HDF\r\n\x1a\n"


def recognises(head: bytes) -> bool:
    return any(head.startswith(SIGNATURE, start) for start in (0, 512, 1024, 2048))  # after any user block


def read(world: World, path: Path) -> Contents:
    with _opened(path) as file:
        return _read_ours(world, file) if GROUP in file else _read_gadget(world, file)


def read_with_memory(world: World, path: Path) -> tuple[Contents, Memory, str] | None:
    """One of our snapshots with its run's state and its checksums, or None if it has no state."""
    with _opened(path) as file:
        if "State" not in file[GROUP]:
            return None
        contents, state = _read_ours(world, file), file[GROUP]["State"].attrs
        header = _header(file, _settings(file))
        columns = {
            name: np.concatenate(
                [_dataset(file, header, k, name)[rows] for k, rows in header.rows(world).items()]
            )
            for name in json.loads(state["Columns"])
        }
        return contents, Memory(json.loads(state["Values"]), columns), state["Checksums"].decode()


def may_be_ours(path: Path) -> bool:
    """Whether a file is a pnbody snapshot, or what damage may have left of one."""
    if not path.is_file():
        return False
    try:
        with _opened(path) as file:
            return GROUP in file
    except InputError:
        with path.open("rb") as raw:
            return SIGNATURE.startswith(raw.read(len(SIGNATURE)))


@contextmanager
def _opened(path: Path) -> Iterator["h5py.File"]:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except InputError:
        raise
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:  # h5py raises them all
        raise damaged(str(error).strip("\"'")) from error


def _read_gadget(world: World, file: "h5py.File") -> Contents:
    settings = _settings(file)
    header = _header(file, settings)
    columns = {kind: _gadget_columns(file, header, kind, settings) for kind in header.types}
    declared = all(name in settings for name in UNIT_ATTRIBUTES)
    if "Units" in file and not declared:
        raise InputError(
            f"pnbody cannot read its Units group. Add {', '.join(UNIT_ATTRIBUTES)} to its Header."
        )
    units = SYSTEMS["galactic"]
    if declared:
        units = Units.from_cgs(*(_positive(settings, name) for name in UNIT_ATTRIBUTES))
    if settings.get("GravityConstantInternal"):  # 0 asks GADGET to derive G from the units
        units, declared = units.with_G(_positive(settings, "GravityConstantInternal")), True
    return Contents(
        bodies=header.read_share(world, columns),
        time=header.time,
        units=units,
        units_declared=declared,
        has_softening=all("softening" in stored for stored in columns.values()),
        components=header.components,
        format=NAME,
    )


def _read_ours(world: World, file: "h5py.File") -> Contents:
    run = file[GROUP].attrs
    if (version := run["FormatVersion"]) > VERSION:
        raise InputError(
            f"its format version is {version}, newer than this pnbody's {VERSION}. Upgrade pnbody."
        )
    header = _header(file, _settings(file))
    names = ("position", "velocity", "mass", "id", "softening", "component")
    columns = {kind: {name: _dataset(file, header, kind, name) for name in names} for kind in header.types}
    contents = Contents(
        bodies=header.read_share(world, columns),
        time=header.time,
        units=_our_units(file[GROUP]["Units"].attrs),
        units_declared=True,
        has_softening=True,
        components=list(map(str, run["Components"])),
        format="pnbody snapshot",
    )
    if (contents.bodies.component >= len(contents.components)).any():
        raise damaged("a body belongs to a component that has no name")
    return contents


def _our_units(stored: Any) -> Units:
    values: dict[str, Any] = {
        field.name: _positive(stored, field.name) if field.type is float else str(stored[field.name])
        for field in fields(Units)
    }
    return Units(**values)


def _settings(file: "h5py.File") -> dict[str, Any]:
    """The header's attributes, with those that GADGET-4 keeps among its parameters."""
    if "Header" not in file or "NumPart_ThisFile" not in file["Header"].attrs:
        raise InputError(
            "this HDF5 file has no Header with NumPart_ThisFile. Save the bodies in GADGET's layout."
        )
    groups = [name for name in ("Units", "Parameters", "Header") if name in file]
    return {
        name: np.array(value).squeeze()[()] for group in groups for name, value in file[group].attrs.items()
    }


def _header(file: "h5py.File", settings: dict[str, Any]) -> Header:
    counts = [int(count) for count in settings["NumPart_ThisFile"]]
    header = Header(
        counts=counts,
        totals=[int(total) for total in settings.get("NumPart_Total", counts)],
        masses=[float(mass) for mass in settings.get("MassTable", [0] * len(counts))],
        files=int(settings.get("NumFilesPerSnapshot", 1)),
        time=float(settings.get("Time", 0)),
        redshift=float(settings.get("Redshift", 0)),
        box=float(np.max(settings.get("BoxSize", 0))),
        omega_matter=float(settings.get("Omega0", 0)),
    )
    header.check()
    for name in set(file) - {f"PartType{kind}" for kind in header.types}:
        if name.startswith("PartType") and len(file[name].get("Coordinates", ())):
            raise damaged("its header leaves out a type that has bodies")
    return header


def _gadget_columns(file: "h5py.File", header: Header, kind: int, settings: dict[str, Any]) -> Columns:
    names = ["position", "velocity"]
    if header.masses[kind] == 0 or f"PartType{kind}/Masses" in file:
        names.append("mass")
    if any(f"PartType{other}/ParticleIDs" in file for other in header.types):
        names.append("id")
    columns = {name: _dataset(file, header, kind, name) for name in names}
    softening_class = settings.get(f"SofteningClassOfPartType{kind}")
    if (softening := settings.get(f"SofteningComovingClass{softening_class}")) is not None:
        columns["softening"] = np.broadcast_to(softening, header.counts[kind])
    return columns


def _dataset(file: "h5py.File", header: Header, kind: int, column: str) -> "h5py.Dataset":
    """A column's dataset, once it is known to hold as many rows as the header says."""
    import h5py

    wanted = DATASETS[column]
    name, shape = f"PartType{kind}/{wanted.name}", (header.counts[kind], *wanted.row)
    if not isinstance(dataset := file.get(name), h5py.Dataset):
        raise InputError(f"it has no dataset {name}, though its header counts such bodies. Add it.")
    if dataset.shape != shape:
        raise damaged(f"{name} has the shape {dataset.shape}, where the header gives {shape}")
    numbers, kinds = ("real numbers", "iuf") if wanted.dtype == "<f8" else ("integers", "iu")
    if dataset.dtype.kind not in kinds:
        raise InputError(f"{name} holds {dataset.dtype}. Save it as {numbers}.")
    # HDF5 reads zeros, without complaint, from rows that were never written and from files that are gone.
    if dataset.is_virtual:
        raise InputError(f"{name} points into other files. Join the pieces into one file.")
    if dataset.id.get_space_status() != h5py.h5d.SPACE_STATUS_ALLOCATED:
        raise damaged(f"{name} was not written in full")
    return dataset


def _positive(attributes: Any, name: str) -> float:
    value = float(attributes[name])
    if not 0 < value < inf:
        raise InputError(f"its {name} is {value:g}. Set it to a positive number.")
    return value
