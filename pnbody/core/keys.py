"""Keys that a user sets, declared as the fields of a dataclass.

A reader takes a value as TOML or Python gives it, or as text from the command line. It returns the value
that the code uses, or raises a ValueError that says what the value must be.
"""

import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from decimal import Decimal
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any

from pnbody.core.errors import InputError

Reader = Callable[[Any], Any]

DEEPEST = 8  # brackets within brackets. No key takes more than one pair.


@dataclass(frozen=True)
class Key:
    read: Reader
    placeholder: str  # what stands for the value in help; empty for a switch
    help: str


def key(read: Reader, placeholder: str, help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"key": Key(read, placeholder, help)})


def keys_of(declaration: type) -> dict[str, Key]:
    return {f.name: f.metadata["key"] for f in fields(declaration)}


def read_table(declaration: type, table: Mapping[str, Any], place: str) -> dict[str, Any]:
    """The table's values, checked, under their declared names."""
    keys, values = keys_of(declaration), {}
    for name, value in respell(table, keys, place).items():
        values[name] = read_value(keys[name].read, value, f"{place}: {name}")
    for f in fields(declaration):
        if f.default is MISSING and f.name not in values:
            raise InputError(f'{place}: the key "{f.name}" is missing. {keys[f.name].help}')
    return values


def read_value(read: Reader, value: Any, place: str) -> Any:
    try:
        _check_printable(value, DEEPEST)
        return read(value)
    except ValueError as error:
        raise InputError(f"{place} {abridged(str(error))}") from None


def _check_printable(value: Any, depth: int) -> None:
    """Readers and their messages make text of a value, which Python refuses for the very deep or long."""
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError("has a number of over 300 digits, which float64 cannot hold. Correct it.")
    if isinstance(value, Mapping | list | tuple):
        if not depth:
            raise ValueError(f"is nested over {DEEPEST} deep. Give a plain value, or one list of them.")
        for each in value.values() if isinstance(value, Mapping) else value:
            _check_printable(each, depth - 1)


def abridged(message: str) -> str:
    """Without the middle of any word that would fill the screen."""
    return re.sub(r"\S{200,}", lambda word: f"{word[0][:20]}...{word[0][-20:]}", message)


def respell(table: Mapping[str, Any], names: Iterable[str], place: str) -> dict[str, Any]:
    """The table with its keys spelt as in `names`. Case does not matter, and a dash is an underscore."""
    known, respelt = {name.lower(): name for name in names}, {}
    for spelling, value in table.items():
        name = known.get(spelling.lower().replace("-", "_"))
        if name is None:
            mend = suggestion(spelling, known.values())
            raise InputError(f'{place}: unknown key "{abridged(spelling)}". {mend}')
        if name in respelt:
            raise InputError(f'{place}: "{name}" is set twice. Keep one.')
        respelt[name] = value
    return respelt


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word.lower(), choices, n=1, cutoff=0.7)
    return f'Did you mean "{close[0]}"?' if close else f"Choose from {', '.join(choices)}."


def number(value: Any) -> float:
    try:
        result = float(str(value))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"must be a finite number, not {value!r}.")
    return result


def positive(value: Any) -> float:
    if number(value) <= 0:
        raise ValueError(f"must be above 0, not {value}.")
    return number(value)


def not_negative(value: Any) -> float:
    if number(value) < 0:
        raise ValueError(f"must be 0 or more, not {value}.")
    return abs(number(value))


def whole(least: int, most: int = 2**63 - 1) -> Reader:
    """Reads whole numbers, also written as 1e6. The default bound is TOML's."""

    def read(value: Any) -> int:
        if not number(value).is_integer():
            raise ValueError(f"must be a whole number, not {value}.")
        has_every_digit = isinstance(value, Integral) or str(value).isdecimal()
        result = int(Decimal(str(value)) if has_every_digit else number(value))  # int() limits leading zeros
        if not least <= result <= most:
            raise ValueError(
                f"must be {f'at least {least}' if result < least else f'at most {most}'}, not {value}."
            )
        return result

    return read


body_type = whole(0, 5)


def one_of(choices: Iterable[str]) -> Reader:
    def read(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f'cannot be "{value}". {suggestion(str(value), choices)}')
        return str(value).lower()

    return read


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, not {value!r}.")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str | Path) or not str(value) or "\0" in str(value):
        raise ValueError(f"must be some text in quotes, not {value!r}.")
    return str(value)


def vector(value: Any, read: Reader = number) -> tuple[float, ...]:
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise ValueError(f"must be three numbers, as in [1, 0, 0], not {value!r}.")
    return tuple(map(read, value))
