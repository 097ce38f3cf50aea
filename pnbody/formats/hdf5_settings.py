"""Where GADGET-4, AREPO and SWIFT keep their units, softenings and cosmology in an HDF5 file."""

from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from pnbody.errors import InputError
from pnbody.formats.contents import Universe
from pnbody.formats.layout import UNIT_ATTRIBUTES
from pnbody.units import SYSTEMS, Units

if TYPE_CHECKING:
    import h5py

Settings = dict[str, Any]

SWIFT_UNITS = ("Unit length in cgs (U_L)", "Unit mass in cgs (U_M)", "Unit time in cgs (U_t)")
SWIFT_SOFTENING = "Maximal physical {}softening length (Plummer equivalent) [internal units]"


def of(file: "h5py.File") -> Settings:
    """The header's attributes, with those that the codes keep in other groups."""
    if "Header" not in file or "NumPart_ThisFile" not in file["Header"].attrs:
        raise InputError(
            "this HDF5 file has no Header with NumPart_ThisFile. Save the bodies in GADGET's layout."
        )
    groups = ("PhysicalConstants/CGS", "GravityScheme", "Cosmology", "Units", "Parameters", "Header")
    return {
        " ".join(name.split()): np.array(value).squeeze()[()]  # SWIFT's spaces vary
        for group in groups
        if group in file
        for name, value in attributes(file[group], "biuf").items()
    }


def attributes(group: "h5py.Group", kinds: str = "biufS") -> Settings:
    """Those whose dtype is of these kinds, with "S" for all strings. HDF5 can crash on damaged others."""
    import h5py

    found = {}
    for name in group.attrs:
        dtype = group.attrs.get_id(name).dtype
        if ("S" if h5py.check_string_dtype(dtype) else dtype.kind) in kinds:
            found[name] = group.attrs[name]
    return found


def code(file: "h5py.File") -> str:
    if "Units" in file and SWIFT_UNITS[0] in file["Units"].attrs:
        return "SWIFT"
    is_arepo = "Parameters" in file and "SofteningTypeOfPartType0" in file["Parameters"].attrs
    return "AREPO" if is_arepo else "GADGET"


def units(file: "h5py.File", settings: Settings) -> tuple[Units, bool]:
    """The units, and whether the file declares them."""
    if all(name in settings for name in SWIFT_UNITS):
        length, mass, time = (positive(settings, name) for name in SWIFT_UNITS)
        found = Units.from_cgs(length, mass, length / time)
        if "newton_G" in settings:  # in cgs, where a user may have set it to 1
            found = found.with_G(positive(settings, "newton_G") * mass * time**2 / length**3)
        return found, True
    found, declared = SYSTEMS["galactic"], all(name in settings for name in UNIT_ATTRIBUTES)
    if declared:
        found = Units.from_cgs(*(positive(settings, name) for name in UNIT_ATTRIBUTES))
    elif "Units" in file:
        raise InputError(
            f"pnbody cannot read its Units group. Add {', '.join(UNIT_ATTRIBUTES)} to its Header."
        )
    elif any(name in settings for name in UNIT_ATTRIBUTES):
        raise InputError(f"it declares only some of its units. Give all of {', '.join(UNIT_ATTRIBUTES)}.")
    if settings.get("GravityConstantInternal"):  # 0 asks GADGET to derive G from the units
        return found.with_G(positive(settings, "GravityConstantInternal")), True
    return found, declared


def softening(file: "h5py.File", settings: Settings, kind: int) -> float | None:
    """The Plummer length that a type's bodies share, if the file says."""
    for word in ("Class", "Type"):  # GADGET-4's and AREPO's
        if (number := settings.get(f"Softening{word}OfPartType{kind}")) is not None:
            return settings.get(f"SofteningComoving{word}{number}")
    for family in ("DM " if kind in (1, 2) else "baryon ", ""):
        if (length := settings.get(SWIFT_SOFTENING.format(family))) is not None:
            # A snapshot's units need not be those in which SWIFT computed.
            internal = attributes(file["InternalCodeUnits" if "InternalCodeUnits" in file else "Units"])
            return float(length) * (positive(internal, SWIFT_UNITS[0]) / positive(settings, SWIFT_UNITS[0]))
    return None


def universe(settings: Settings) -> Universe | None:
    """None for an isolated system."""
    found = Universe(
        float(settings.get("Redshift", 0)),
        float(np.max(settings.get("BoxSize", 0))),
        float(settings.get("Omega0") or settings.get("Omega_m", 0)),
        float(settings.get("OmegaLambda") or settings.get("Omega_lambda", 0)),
        float(settings.get("HubbleParam", 1)),
    )
    said = settings.get("ComovingIntegrationOn", settings.get("Cosmological run"))
    expands = found.expands(float(settings.get("Time", 0))) if said is None else said or found.redshift > 0
    return found if expands else None


def notes(settings: Settings) -> tuple[str, ...]:
    """On an isolated system."""
    found = []
    if (box := float(np.max(settings.get("BoxSize", 0)))) > 0:
        found.append(f"Its box, of side {box:g}, is ignored: space is open and not periodic.")
    if (h := float(settings.get("HubbleParam", 1))) not in (0, 1):
        found.append(f"Its HubbleParam is {h:g}. Lengths, masses and times are as stored, not divided by it.")
    return tuple(found)


def positive(settings: Settings, name: str) -> float:
    value = float(np.squeeze(settings[name]))
    if not 0 < value < inf:
        raise InputError(f"its {name} is {value:g}. Set it to a positive number.")
    return value
