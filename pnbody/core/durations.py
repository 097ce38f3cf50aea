"""Spans of wall-clock time, as SLURM writes them or with units."""

import re
from typing import Any

_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) ?"
_CLOCKS = [
    r"(?P<d>\d{1,9})-(?P<h>\d{1,9})(:(?P<m>\d\d?)(:(?P<s>\d\d?))?)?",
    r"((?P<h>\d{1,9}):)?(?P<m>\d{1,9}):(?P<s>\d\d?)",
]


def seconds(text: str) -> float | None:
    """None if it is no span. A bare number is none: SLURM would mean minutes by it, and others seconds."""
    text = text.strip().lower()
    if re.fullmatch(f"({_PART})+", text):
        return sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in re.findall(_PART, text))
    for clock in _CLOCKS:
        if match := re.fullmatch(clock, text):
            return sum(int(count or 0) * _SECONDS_IN[unit] for unit, count in match.groupdict().items())
    return None


def duration(value: Any) -> str:
    """The reader of such a key. It keeps the user's spelling."""
    if seconds(str(value)) is None:
        raise ValueError(f"must be a time with its unit, as in 90s, 30m, 2h or 23:30:00, not {value}.")
    return str(value)
