"""Which units a run has, and bringing a file's bodies into them."""

from dataclasses import replace

from pnbody.errors import InputError
from pnbody.formats import Contents
from pnbody.settings import Settings
from pnbody.units import SYSTEMS, Units, ratio


def units(settings: Settings, contents: Contents) -> Units:
    """The units of the run. A setting cannot overrule the file: `converted` comes first."""
    own, chosen = contents.units, chosen_units(settings, contents.units)
    if contents.units_declared and (chosen.name, chosen.mass_g) != (own.name, own.mass_g):
        given = f"units = {settings.units}" if settings.units else f"G = {settings.G}"
        raise InputError(
            f"The file declares {own.name} units, with G = {own.G:.9g}, which {given} contradicts. "
            "Leave that setting out, or name a system to convert to with --units."
        )
    return chosen


def converted(contents: Contents, units: Units) -> Contents:
    """The same bodies, on the same orbits, in other units."""
    own, bodies = contents.units, contents.bodies
    if units == own:
        return contents
    if not (own.length and units.length):
        raise InputError(
            f"The file declares {own.name} units, which cannot be converted to {units.name} units: "
            f"{units.name if own.length else own.name} units have no physical size. Leave --units out."
        )
    factor = {name: ratio(size, units.sizes[name]) for name, size in own.sizes.items()}
    bodies = replace(
        bodies,
        position=bodies.position * factor["length"],
        velocity=bodies.velocity * factor["velocity"],
        mass=bodies.mass * factor["mass"],
        softening=bodies.softening * factor["length"],
    )
    notes = (*contents.notes, f"The bodies were converted from {own.name} to {units.name} units.")
    return replace(contents, bodies=bodies, time=contents.time * factor["time"], units=units, notes=notes)


def chosen_units(settings: Settings, otherwise: Units) -> Units:
    if settings.units:
        return SYSTEMS[settings.units]
    return otherwise.with_G(settings.G) if settings.G else otherwise
