"""External potentials and force functions, from whatever a caller passes as `fields`."""

import inspect
from collections.abc import Iterator
from typing import Any

from pnbody.config import run_file
from pnbody.core.errors import InputError
from pnbody.core.quantities import in_numbers
from pnbody.core.unit_carriers import as_keys
from pnbody.core.units import Units
from pnbody.gravity.external.terms import Field, Function
from pnbody.parallel.world import World

# Their potentials can be called, but not as a(position, time). Each has the body of a function that can.
WRAPPERS = {
    "galpy": """\
    from galpy.potential import evaluatephitorques, evaluateRforces, evaluatezforces
    x, y, z = position.T / 8  # galpy's units, for ro = 8 kpc and vo = 220 km/s, from "galactic" ones
    R, phi = np.hypot(x, y), np.arctan2(y, x)
    out, torque, up = (
        force(potential, R, z, phi=phi, t=time * 220 / 8, use_physical=False)
        for force in (evaluateRforces, evaluatephitorques, evaluatezforces)
    )
    along = torque / R
    return np.column_stack([(out * x - along * y) / R, (out * y + along * x) / R, up]) * 220**2 / 8""",
    "gala": """\
    from astropy import units as u  # for "galactic" units
    return potential.acceleration(position.T * u.kpc, time * u.kpc / (u.km / u.s)).T""",
    "agama": "    return potential.force(position, t=time)  # with agama.setUnits set to the run's units",
    "galax": "    return ...  # the (N, 3) accelerations at the (N, 3) positions, in the run's units",
}


def fields_of(world: World, given: Any, units: Units) -> Iterator[Field | Function]:
    """Collective."""
    if given is None:
        return
    for number, field in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        place = f"pnbody, field {number}"
        if library := _library_of(field):
            raise InputError(
                f"{place}: this is from {library}, and not a function from positions and the time to "
                f"accelerations. Wrap the potential in one, and pass fields=pull:\n\n"
                f"def pull(position, time):\n{WRAPPERS[library]}"
            )
        yield _function(field, place) if callable(field) else world.on_root(_declared, field, units, place)


def _library_of(field: Any) -> str | None:
    """Which of `WRAPPERS` made it: a potential, its class, one of its methods, or a list of potentials."""
    if isinstance(field, list | tuple):
        return next(filter(None, map(_library_of, field)), None)
    owner = field.__self__ if inspect.isbuiltin(field) else field  # a compiled method names no module
    makers = field, *(owner if isinstance(owner, type) else type(owner)).__mro__
    packages = (str(getattr(maker, "__module__", "")).partition(".")[0] for maker in makers)
    return next((package for package in packages if package in WRAPPERS), None)


def _function(function: Function, place: str) -> Function:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled code need not tell
        return function
    try:
        first, *_ = signature.bind("position", "time").arguments
    except TypeError:
        first = None
    if first in (None, "t", "time"):
        raise InputError(
            f"{place}: the function takes {signature}, but is called with (position, time). "
            "Give it those two, in that order, even if it needs no time."
        )
    return function


def _declared(field: Any, units: Units, place: str) -> Field:
    table = field if isinstance(field, dict) else {"model": field}
    return in_numbers(run_file.field_of(as_keys(table, place), place), units, place)
