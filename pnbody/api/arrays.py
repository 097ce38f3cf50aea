"""From whatever a caller passes as arrays to checked `Bodies`."""

from typing import Any

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.formats.checks import check_numbers
from pnbody.formats.gadget_header import TYPES

WHOLE_UNDER = {"id": 2**64, "type": TYPES, "component": 2**16}


def numbers(name: str, values: Any) -> np.ndarray:
    if hasattr(values, "unit"):  # astropy's, whose number alone would be silently wrong
        raise InputError(f"pnbody: {name} carries a unit. Convert it, and pass plain numbers.")
    if np.ma.is_masked(values):
        raise InputError(f"pnbody: {name} has masked values. Leave those rows out, or fill them in.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"pnbody: the rows of {name} differ in length.") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"pnbody: {name} must be real numbers, not {array.dtype}.")
    return array


def vectors(name: str, values: Any) -> np.ndarray:
    array = numbers(name, values)
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"pnbody: {name} must have the shape (N, 3), not {array.shape}.")
    return array


def column(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = numbers(name, values)
    if array.shape not in ((), shape):
        wanted = shape[0] if len(shape) == 1 else f"of the shape {shape}"
        raise InputError(f"pnbody: {name} must be one number or {wanted}, not {array.shape}.")
    end = WHOLE_UNDER.get(name)
    if (
        end
        and array.size
        and not ((array % 1 == 0).all() and int(array.min()) >= 0 and int(array.max()) < end)
    ):
        raise InputError(f"pnbody: {name} must be whole numbers from 0 to {end - 1}.")
    if end and isinstance(values, list | tuple):  # numpy takes a list that straddles 2⁶³ for floats
        return np.array(values, np.uint64)
    return array


def bodies_of(position: Any, **columns: Any) -> Bodies:
    """Columns that are None get their defaults."""
    position = vectors("position", position)
    checked = {
        name: column(name, values, position.shape if name == "velocity" else position.shape[:1])
        for name, values in columns.items()
        if values is not None
    }
    bodies = Bodies.of(position, **checked)
    check_numbers(bodies, "pnbody")
    return bodies
