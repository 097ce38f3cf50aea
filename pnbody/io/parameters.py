"""Parameter file lines and compile options with which GADGET-4, AREPO or SWIFT start from a converted file.

GADGET-4 and AREPO take none of the units, G, the time and the softenings from a file; SWIFT only the units.
"""

from pathlib import Path

import numpy as np

from pnbody.core.units import PARSEC, SOLAR_MASS, Units
from pnbody.io.contents import Contents
from pnbody.io.gadget_header import GAS
from pnbody.io.layout import UNIT_ATTRIBUTES
from pnbody.io.slabs import largest_id, ranges_by_type
from pnbody.parallel.world import World


def for_gadget(world: World, path: Path, contents: Contents, *, is_hdf5: bool, double: bool) -> list[str]:
    """Lines for GADGET-4 and AREPO, whose parameters have the same names. Collective."""
    bodies, units = contents.bodies, contents.units
    sizes = (units.length_cm, units.mass_g, units.velocity_cm_per_s)
    values = {
        "InitCondFile": path.with_suffix("") if is_hdf5 else path,  # they add the .hdf5
        "ICFormat": 3 if is_hdf5 else 1,
        "ComovingIntegrationOn": int(bool(contents.universe)),
        "TimeBegin": _number(contents.time),
        **{name: _number(size) for name, size in zip(UNIT_ATTRIBUTES, sizes, strict=True)},
        "GravityConstantInternal": _number(units.G),
    }
    renamed = f"rename it to {path.stem}.hdf5 and " * (is_hdf5 and path.suffix != ".hdf5")
    lines = [f"To start GADGET-4 or AREPO from it, {renamed}set:"]
    lines += [f"  {name} {value}" for name, value in values.items()]

    if contents.universe:
        lines.append("Take the cosmology, the box and the mesh from the run that made the bodies.")
    wide = largest_id(world, bodies) >= 2**32
    gadget = {"GADGET2_HEADER": not is_hdf5, "IDS_64BIT": wide}
    arepo = {
        "GRAVITY_NOT_PERIODIC": not contents.universe,
        "HAVE_HDF5": is_hdf5,
        "INPUT_IN_DOUBLEPRECISION": double,
        "LONGIDS": wide,
    }
    for code, options in (("GADGET-4", gadget), ("AREPO", arepo)):
        needed = ["SELFGRAVITY", "DOUBLEPRECISION=1", *(name for name, is_on in options.items() if is_on)]
        lines.append(f"Build {code} with {', '.join(needed)}.")
    if contents.has_softening:
        spans = ranges_by_type(world, bodies.type, bodies.softening)
        by_type = (f"{_span(*span)} for type {kind}" for kind, span in spans.items())
        lines.append(f"They need a softening above 0 for each type. Here it is {', '.join(by_type)}.")
    if world.sum(np.count_nonzero(bodies.type == GAS)):
        lines.append("They take type 0 for gas, which has no temperature here. Set InitGasTemp.")
    return lines


def for_swift(world: World, path: Path, contents: Contents) -> list[str]:
    """Collective."""
    bodies, units = contents.bodies, contents.units
    lines = [
        "To start SWIFT from it, run swift --self-gravity with:",
        f"  InitialConditions: file_name: {path}",
        "  InitialConditions: periodic: 0",
        f"  TimeIntegration: time_begin: {_number(contents.time)}",
        f"  InternalUnitSystem: UnitLength_in_cgs: {_number(units.length_cm)}",
        f"  InternalUnitSystem: UnitMass_in_cgs: {_number(units.mass_g)}",
        f"  InternalUnitSystem: UnitVelocity_in_cgs: {_number(units.velocity_cm_per_s)}",
        f"  PhysicalConstants: G: {_number(units.G)}",
    ]
    if contents.has_softening:
        least, most = zip(*ranges_by_type(world, bodies.type, bodies.softening).values(), strict=True)
        here = _span(min(least), max(most))
        lines.append(f"It needs one softening above 0, max_physical_DM_softening. Here it is {here}.")
    return lines


def for_tipsy(units: Units) -> list[str]:
    return [
        "For pynbody and yt to find its units, put these in a .param file beside it:",
        f"  dKpcUnit = {_number(units.length_cm / (1e3 * PARSEC))}",
        f"  dMsolUnit = {_number(units.mass_g / units.G / SOLAR_MASS)}",
        "  bComove = 0",
    ]


def _span(least: float, most: float) -> str:
    return f"{least:.7g}" if least == most else f"{least:.7g} to {most:.7g}"


def _number(value: float) -> str:
    return f"{value:.15g}"
