"""A table's cells as numbers and names. Every rank reads all rows, so all meet the same first fault."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NoReturn

import numpy as np

from pnbody.errors import InputError
from pnbody.formats.table_columns import DIMENSIONS, UNIVERSE, by_role, printable
from pnbody.formats.table_layout import AS_PYTHON, Layout, as_number

FORMULA = ("=", "+", "-", "@", "'")  # a spreadsheet would run a cell that starts so, or drop the apostrophe
MOST_NAMES = 1000  # a snapshot lists them in one HDF5 attribute, which holds 64 kB
MOST_NAME_BYTES = 40_000


class Cells:
    """Converts one batch of rows after another, and keeps what holds for the whole table."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.places = layout, by_role(layout.columns)
        self.names: dict[str, int] = {}
        self.constants: dict[str, tuple[int, str]] = {}  # the first row, and its cell
        self.marks: dict[str, tuple[int, str, str]] = {}  # where each decimal mark is first seen
        self.has_decimal_comma = layout.delimiter == ";"
        self.first_id: int | None = None
        self.ids_vary = False
        self.negative_id: tuple[int, str, str] | None = None

    def convert(self, rows: Sequence[int], cells: Sequence[list[str]]) -> dict[str, np.ndarray]:
        columns, found = list(zip(*cells, strict=False)), {}
        texts = {role: columns[place] for role, place in self.places.items()}
        if "id" in texts and self.first_id is None and self._are_names(texts["id"]):
            self.places.setdefault("name", self.places.pop("id"))
            texts.setdefault("name", texts.pop("id"))
        if "name" in texts:
            found["name"] = self._names(rows, texts["name"])
        for role in ("time", "date", "G", *UNIVERSE):
            if role in texts:
                self._constant(role, rows, texts[role])
        for role, column in texts.items():
            if role in DIMENSIONS:
                found[role] = self._numbers(role, rows, column)
        if "id" in texts:
            found["id"] = self._ids(rows, texts["id"])
        if "type" in texts:
            kinds = {cell: as_number(cell) for cell in set(texts["type"])}
            if all(kind in range(6) for kind in kinds.values()):
                found["type"] = np.array([kinds[cell] for cell in texts["type"]], np.uint8)
            else:  # "planet", or a stellar type
                del self.places["type"]
        return found

    def finish(self) -> None:
        if self.negative_id and self.ids_vary:
            self.refuse(*self.negative_id, "is negative. Number the bodies from 0 or 1")
        if "," in self.marks and not self.has_decimal_comma:
            self.refuse(*self.marks[","], "may have a decimal comma or one for thousands. Write it without")

    def refuse(self, row: int, role: str, cell: str, cause: str) -> NoReturn:
        place = self.places[role]
        message = f'row {row}, column {place + 1} ({role}): "{printable(cell)[:40]}" {cause}.'
        if self.layout.is_guessed:
            reading = " ".join(column.heading for column in self.layout.columns)
            message += f" With no header, the columns were taken as {reading}; --columns says otherwise."
        raise InputError(message)

    def _numbers(self, role: str, rows: Sequence[int], column: Sequence[str]) -> np.ndarray:
        joined = "\0".join(column)
        for mark in ".,":
            if mark in joined and mark not in self.marks:
                at = next(at for at, cell in enumerate(column) if mark in cell)
                self.marks[mark] = rows[at], role, column[at]
        if "," in joined and not self.has_decimal_comma:
            self.has_decimal_comma = "," in re.sub(r"(?<![\d,])[1-9]\d{0,2},\d{3}(?![\deEdD])", "", joined)
        try:
            as_python = joined.translate(AS_PYTHON)
            cells = column if as_python == joined else as_python.split("\0")
            values = np.array(cells, np.float64).reshape(len(column))
        except ValueError:
            at = next(at for at, cell in enumerate(column) if as_number(cell) is None)
            mend = "Leave out marks for thousands" if "," in column[at] else "Correct it, or remove the row"
            self.refuse(rows[at], role, column[at], f"is not a number. {mend}")
        if len(self.marks) == 2:
            row, _, point = self.marks["."]
            cause = f'has a comma, but "{point.strip()}" in row {row} has a point. Use one decimal mark'
            self.refuse(*self.marks[","], f"{cause}, and none for thousands")
        if not np.isfinite(values).all():
            at = int(np.isfinite(values).argmin())
            self.refuse(rows[at], role, column[at], "is not finite. Correct or remove that row")
        if role in ("mass", "softening") and values.min() < 0:
            at = int((values < 0).argmax())
            self.refuse(rows[at], role, column[at], "is negative. Correct or remove that row")
        return values

    def _are_names(self, column: Sequence[str]) -> bool:
        return not self.layout.is_guessed and all(cell.strip() and as_number(cell) is None for cell in column)

    def _ids(self, rows: Sequence[int], column: Sequence[str]) -> np.ndarray:
        """Never by way of a float, which has too few digits."""
        ids = []
        for row, cell in zip(rows, column, strict=True):
            try:
                number = int(cell) if cell.isdecimal() else Decimal(cell.translate(AS_PYTHON))
                is_whole = -(2**64) < number < 2**64 and number == int(number)
            except (ArithmeticError, ValueError):
                is_whole = False
            if not is_whole:
                self.refuse(row, "id", cell, "is not a whole number under 2^64. Correct it")
            if number < 0:
                self.negative_id = self.negative_id or (row, "id", cell)
            ids.append(int(number) % 2**64)
        self.first_id = ids[0] if self.first_id is None else self.first_id
        self.ids_vary |= set(ids) != {self.first_id}
        return np.array(ids, np.uint64)

    def _names(self, rows: Sequence[int], column: Sequence[str]) -> np.ndarray:
        index = {}
        for cell in dict.fromkeys(column):
            name = printable(cell) or "bodies"
            if name.lower() in ("total", "totals", "sum", "mean", "average"):
                row = rows[column.index(cell)]
                self.refuse(row, "name", name, "looks like a summary, not a body. Remove or rename that row")
            if name[0] == "'" and name[1:].startswith(FORMULA):
                name = name[1:]
            index[cell] = self.names.setdefault(name, len(self.names))
        if len(self.names) > MOST_NAMES or len(ascii(list(self.names))) > MOST_NAME_BYTES:
            del self.places["name"]
        return np.array([index[cell] for cell in column])

    def _constant(self, role: str, rows: Sequence[int], column: Sequence[str]) -> None:
        first_row, first = self.constants.setdefault(role, (rows[0], column[0].strip()))
        value = as_number(first)
        for row, cell in zip(rows, column, strict=True):
            if cell.strip() != first and (value is None or as_number(cell) != value):
                cause = f'differs from "{first}" in row {first_row}'
                if role in ("time", "date"):
                    cause += f", so the table repeats its bodies at several {role}s"
                self.refuse(row, role, cell, f"{cause}. Keep only the rows of one {role}")
