"""Where a text table's header and rows are, and what parts its cells. Rows count as an editor's lines."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pnbody.errors import InputError
from pnbody.formats.table_columns import DIMENSIONS, MEND, Column
from pnbody.quantities import Unit

UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
COMMENTS = ("#", "%", "!", "//", '"#')
DELIMITERS = (";", ",", "\t", "|", None)  # None is any run of spaces and tabs
FILLER = ' \t\n\xa0\x1a,;|-=:+`"'  # a row of only these is blank, or a rule
USUAL = {7: "m,x,y,z,vx,vy,vz", 8: "id,m,x,y,z,vx,vy,vz"}
MOST_PREAMBLE = 10_000  # lines before the first row
AS_PYTHON = str.maketrans("dD,−", "ee.-")


@dataclass
class Layout:
    path: Path
    columns: list[Column]
    delimiter: str | None
    first_row: int
    titles: list[tuple[int, str]]  # lines above the table that are not comments
    is_guessed: bool  # the columns have no names but those of `USUAL`

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells."""
        lines, width = islice(_lines(self.path), self.first_row - 1, None), len(self.columns)
        for row, line in lines:
            if not line.strip(FILLER) or line.lstrip().startswith(COMMENTS):
                continue
            try:
                cells = _cells(line, self.delimiter, lines)
            except csv.Error as error:
                raise InputError(f"row {row} has a stray quotation mark ({error}). Remove it.") from None
            if len(cells) != width and not _fits(cells, width):
                words = line.split()  # tabs and spaces may be mixed
                if not (self.delimiter == "\t" and _numbers(words) == len(words) == width):
                    raise InputError(f"row {row} {self._misfit(cells)}")
                cells = words
            yield row, cells

    def _misfit(self, cells: list[str]) -> str:
        counts = f"has {len(cells)} of the table's {len(self.columns)} cells"
        if len(cells) < len(self.columns):
            return (
                f'{counts}, and so none for the column "{self.columns[len(cells)].heading}". '
                "Complete the row, or start it with # if it is not a body."
            )
        return (
            f'has {len(cells)} cells, which go on past the last column, "{self.columns[-1].heading}". '
            "Name every column, and put in quotes any cell that has a separator in it."
        )


def find(path: Path, names: str | None) -> Layout:
    """The layout of a table. `names` replace those of its header."""
    above: list[tuple[int, str]] = []
    lines = islice(_lines(path), MOST_PREAMBLE)
    for row, line in lines:
        is_broken = not line.startswith(COMMENTS) and re.search(r'(^|[,;\t])"[^"]*$', line)  # within a cell
        while is_broken and line.count('"') % 2:
            line += next(lines, (0, '"'))[1]
        if not line.lstrip().startswith(COMMENTS) and _is_body(line):
            break
        if line.strip(FILLER):
            above.append((row, line.strip(" \n")))
    else:
        raise InputError(
            "it is text with no rows of numbers, and so not in a format that pnbody reads. "
            "A table has a row for each body, and a run file's name ends in .toml."
        )
    best = max(DELIMITERS, key=lambda delimiter: _numbers(_split(line, delimiter)))
    columns, header_row = _header(above, line)
    titles = [(at, text) for at, text in above if at != header_row and not text.startswith(COMMENTS)]
    if columns and (below := [(at, text) for at, text in above if at > header_row]):
        if with_units := _with_units(columns, below[0][1]):
            columns, titles = with_units, [title for title in titles if title != below[0]]
        row = min([row, *(at for at, _ in titles if at > header_row)])  # no body may pass for a title
        titles = [title for title in titles if title[0] < header_row]
    is_guessed = not (columns or names)
    if is_guessed:
        width = len(_trimmed(_split(line, best)))
        if unknown := [text for _, text in titles if len(_split(text, best)) == width and best]:
            raise InputError(
                f'its header, "{unknown[-1][:200]}", has names that pnbody does not know. {MEND}'
            )
        if width not in USUAL:
            raise InputError(
                f"row {row} has {width} columns and no header names them. Seven would be {USUAL[7]}, and "
                f"eight {USUAL[8]}. {MEND}"
            )
        names = USUAL[width]
    if names:
        header = columns or [each for _, text in titles[-1:] for each in _headings(text)]
        columns = _headings(names)
        if len(header) == len(columns):  # other names leave its units as they are
            columns = [
                new._replace(unit=new.unit or old.unit) for new, old in zip(columns, header, strict=True)
            ]
    fitting = [each for each in DELIMITERS if _fits(_split(line, each), len(columns))]
    delimiter = best if best in fitting or not fitting else fitting[0]
    return Layout(path, columns, delimiter, row, titles, is_guessed)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as file:
        encoding = "utf-16" if file.read(2) in UTF_16 else "utf-8-sig"
    with path.open(encoding=encoding, errors="replace") as text:
        yield from enumerate(text, 1)


def _cells(line: str, delimiter: str | None, later: Iterator[tuple[int, str]]) -> list[str]:
    if '"' not in line:
        return (re.sub(r"(?<=[\d.])[ \t]*#(?!\S*\t).*", "", line) if "#" in line else line).split(delimiter)
    lines = chain([line if delimiter else " ".join(line.split())], (text for _, text in later))
    return next(csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True, strict=True))


def _split(line: str, delimiter: str | None) -> list[str]:
    """For a look at one line, which need not be a row."""
    try:
        return _cells(line, delimiter, iter(()))
    except csv.Error:
        return [line]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)]


def _fits(cells: list[str], width: int) -> bool:
    return len(_trimmed(cells)) <= width <= len(cells)


def _numbers(cells: list[str]) -> int:
    return sum(as_number(cell) is not None for cell in cells)


def as_number(cell: str) -> float | None:
    try:
        return float(cell.translate(AS_PYTHON))
    except ValueError:
        return None


def _is_body(line: str) -> bool:
    """Mostly numbers, or as many as a body needs. A title seldom has so many."""
    splits = (_trimmed(_split(line, delimiter)) for delimiter in DELIMITERS)
    return any(_numbers(cells) >= min(5, max(2, 0.6 * len(cells))) for cells in splits)


def _headings(line: str) -> list[Column]:
    line = re.sub(r"^([#%!/\s]*(columns?|fields)\s*[:=]|[#%!/]+) *", "", line, flags=re.IGNORECASE)
    splits = [_split(line, delimiter) for delimiter in DELIMITERS if delimiter]
    words = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?', line)
    splits.append([word.strip('"') for word in words])
    readings = ([Column.headed(cell) for cell in _trimmed(cells)] for cells in splits)
    return max(readings, key=lambda columns: (_known(columns), sum(bool(each.unit) for each in columns)))


def _known(columns: list[Column]) -> int:
    return sum(column.role in DIMENSIONS for column in columns)


def _header(above: list[tuple[int, str]], body: str) -> tuple[list[Column], int]:
    """The columns, and their row. A comment is a header only if nothing else is, and it names a body."""
    found = [(row, text, _headings(text)) for row, text in above]
    widths = {len(_trimmed(_split(body, delimiter))) for delimiter in DELIMITERS}
    candidates = [
        (len(columns) in widths and _known(columns) >= 5, not text.startswith(COMMENTS), _known(columns), row)
        for row, text, columns in found
        if _known(columns) >= (2 if len(columns) in widths and not text.startswith(COMMENTS) else 4)
    ]
    if not candidates:
        return [], 0
    header_row = max(candidates, key=lambda each: (each[1] and each[2] >= 5, *each))[-1]
    return next(columns for row, _, columns in found if row == header_row), header_row


def _with_units(columns: list[Column], line: str) -> list[Column] | None:
    """The columns, if this line under their header gives their units."""
    for delimiter in DELIMITERS:
        cells = _split(line.lstrip("#%!"), delimiter)
        if _fits(cells, len(columns)) and not _numbers(cells):
            units = [cell.strip().strip("()[]") for cell in cells]
            pairs = list(zip(columns, units, strict=False))
            if any(each.role == "x" and Unit.named(unit, "length") for each, unit in pairs):
                return [each._replace(unit=each.unit or unit) for each, unit in pairs]
    return None
