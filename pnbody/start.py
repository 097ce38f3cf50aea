"""The bodies that a run starts from: made or read, in known units, with their softenings."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pnbody import defaults, formats, models
from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.formats import Contents
from pnbody.formats.gadget_header import TYPES
from pnbody.memory_limit import check_memory
from pnbody.models import Body, Component, kicks
from pnbody.parallel.root import on_root
from pnbody.parallel.world import World
from pnbody.quantities import in_numbers
from pnbody.run_file import RunFile, is_there
from pnbody.settings import Settings, Softening
from pnbody.units import SYSTEMS, Units, ratio

DEFAULT_BODIES = 10_000
DEFAULT_SEED = 1


def completed(world: World, run: RunFile) -> RunFile:
    """The run with all that fixes its bodies: an input's checksum, or a count and a seed.

    Its quantities become numbers in its units. Collective.
    """
    settings = run.settings
    origin = f"come from {run.input}" if run.input else f"are listed one by one in {run.source.name}"
    if settings.bodies is not None and not run.components:
        raise InputError(
            f"bodies is for scenarios and run files with a [[component]], but these bodies {origin}. "
            "Leave it out."
        )
    if run.components or settings.perturbation is not None:
        settings = replace(settings, seed=DEFAULT_SEED if settings.seed is None else settings.seed)
    elif settings.seed is not None:
        raise InputError(
            f"seed would change nothing, since these bodies {origin}. Leave it out, or add a perturbation."
        )
    if run.components:
        settings = replace(settings, bodies=settings.bodies or DEFAULT_BODIES)
    if settings.columns and not run.input:
        raise InputError(
            f"columns is for a text table, but the bodies come from {run.source.name}. Leave it out."
        )
    run = _with_checksum(world, replace(run, settings=settings))
    if run.has_quantity:
        run = run.in_numbers(_units_ahead(world, run))
    return run if settings.softening is None else _with_softening(run, lambda _: None)


def _units_ahead(world: World, run: RunFile) -> Units:
    """The units that the run will have. Unless a setting names them, that costs a reading of its input."""
    if run.settings.units or run.input is None:
        return _chosen_units(run.settings, SYSTEMS["nbody"])
    return units(run.settings, _read(world, run.input, run.settings.columns))


def _with_checksum(world: World, run: RunFile) -> RunFile:
    if run.input is None:
        return run
    if run.settings.resume and run.checksum and not on_root(world, is_there, run.input):
        return run  # scratch disks are purged, and a run that has a state no longer needs its input
    checksum = on_root(world, _checksum, run.input)
    if run.checksum not in (None, checksum):
        raise InputError(
            f"{run.input} has changed since {run.source} was written. "
            "Restore it, or remove the checksum from the run file to use it as it is."
        )
    return replace(run, checksum=checksum)


def _with_softening(run: RunFile, length: Callable[[Body | Component], float | None]) -> RunFile:
    return replace(
        run,
        listed=tuple(replace(body, softening=length(body)) for body in run.listed),
        components=tuple(replace(component, softening=length(component)) for component in run.components),
    )


def _checksum(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is a folder, a pipe or a device. Name a file of bodies.")
        digest = hashlib.sha256()
        for piece in formats.pieces(path):
            with piece.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return "sha256:" + digest.hexdigest()
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}). Check its path and permissions."
        ) from error


def contents(world: World, run: RunFile) -> Contents:
    """This rank's share of the bodies of a `completed` run. Collective."""
    found = _read(world, run.input, run.settings.columns) if run.input else _made(world, run)
    return _adjusted(world, found, run.settings, str(run.input))


def prepared(world: World, source: Contents | Bodies, keys: Mapping[str, Any]) -> tuple[Contents, Settings]:
    """What a simulation starts from, given this rank's share of the bodies and a run file's keys.

    The bodies are copied, converted and kicked, and the settings hold plain numbers. Collective.
    """
    place = "pnbody"
    settings = Settings().updated(keys, place)
    if isinstance(source, Bodies):
        count = int(world.maximum(int(source.component.max(initial=0)))) + 1
        source = Contents(
            source,
            0.0,
            SYSTEMS["nbody"],
            units_declared=False,
            has_softening=bool(world.sum(source.softening.any())),
            components=[f"component {index}" for index in range(count)],
            format="",
        )
    found = replace(source, bodies=source.bodies.map(np.copy))
    formats.check_bodies(world, found.bodies, place)
    if settings.perturbation is not None and settings.seed is None:
        settings = replace(settings, seed=DEFAULT_SEED)
    settings = in_numbers(settings, _chosen_units(settings, found.units), place)
    return _adjusted(world, found, settings, place), settings


def _adjusted(world: World, found: Contents, settings: Settings, place: str) -> Contents:
    if found.cosmology:
        raise InputError(
            f"{place}: this is a cosmological snapshot ({found.cosmology}). pnbody has neither a periodic "
            "box nor an expanding universe, so a run would be wrong. Use a cosmological code; "
            "`pnbody info` and `pnbody convert` do read it."
        )
    if settings.units and found.units_declared and settings.units != found.units.name:
        found = converted(found, SYSTEMS[settings.units])
    if settings.perturbation:
        kicks.perturb(world, found.bodies, settings.perturbation, settings.seed or 0)
    if settings.nudge:
        kicks.nudge(world, found.bodies, settings.nudge)
    return found


def _read(world: World, path: Path, columns: str | None) -> Contents:
    found = formats.read(world, path, columns)
    check_memory(world, int(world.sum(len(found.bodies))))
    return found


def _made(world: World, run: RunFile) -> Contents:
    settings, count = run.settings, run.settings.bodies or 0
    check_memory(world, count + len(run.listed))
    units = _chosen_units(settings, SYSTEMS["nbody"])

    def make(run: RunFile) -> Bodies:
        seed, kernel = settings.seed or 0, settings.kernel or "plummer"
        bodies = models.make(world, run.components, count, seed, units.G, run.listed, kernel)
        formats.check_bodies(world, bodies, str(run.source))
        return bodies

    # Orbits about a body depend on the softening, so it must be known before they are drawn.
    own = [part.softening for part in run.listed + run.components]
    has_softening = any(length is not None for length in own)
    has_orbits = any(component.host_name for component in run.components)
    if (given := settings.softening) is not None:
        run = _with_softening(run, lambda part: given.get(part.type) if isinstance(given, dict) else given)
    elif None in own and (has_softening or has_orbits):
        usual = defaults.softening(world, make(run), settings.tolerance)
        run = _with_softening(run, lambda part: usual if part.softening is None else part.softening)
    names = models.names(run.components, run.listed)
    return Contents(
        make(run), 0.0, units, units_declared=False, has_softening=has_softening, components=names, format=""
    )


def units(settings: Settings, contents: Contents) -> Units:
    """The units of the run. A setting cannot overrule the file: `converted` comes first."""
    own, chosen = contents.units, _chosen_units(settings, contents.units)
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


def _chosen_units(settings: Settings, otherwise: Units) -> Units:
    if settings.units:
        return SYSTEMS[settings.units]
    return otherwise.with_G(settings.G) if settings.G else otherwise


def soften(world: World, bodies: Bodies, softening: Softening) -> None:
    """Collective."""
    if not isinstance(softening, dict):
        bodies.softening[:] = softening
        return
    present = np.flatnonzero(world.sum(np.bincount(bodies.type, minlength=TYPES))).tolist()
    example = ",".join(f"{kind}={softening.get(kind, 'EPS')}" for kind in present)
    if omitted := [kind for kind in present if kind not in softening]:
        raise InputError(f"softening gives no length for the bodies of type {omitted[0]}. Write {example}")
    if absent := [kind for kind in softening if kind not in present]:
        raise InputError(f"softening names type {absent[0]}, but no body has that type. Write {example}")
    for kind, length in softening.items():
        bodies.softening[bodies.type == kind] = length
