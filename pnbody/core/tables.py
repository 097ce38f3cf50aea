"""Tables of what a user can choose by name, such as the integrators."""

from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import TypeVar

Entry = TypeVar("Entry")
_resolved = cache(resolve_name)


class Table(Mapping[str, Entry]):
    """Each entry is "module:Class" within a package. It is imported on use, so `--help` loads no numba."""

    def __init__(self, package: str, entries: dict[str, str]) -> None:
        self._package, self._entries = package, entries
        if len({entry.partition(":")[2] for entry in entries.values()}) < len(entries):
            raise TypeError(
                f"{package}: two classes share a name, and would share compiled code. Rename one."
            )

    def __getitem__(self, name: str) -> Entry:
        return _resolved(f"{self._package}.{self._entries[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
