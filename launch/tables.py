"""CSV tables as people save them from a spreadsheet: any usual separator, decimal commas, titles and blank rows."""

import csv
import dataclasses
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..envs.errors import UsageError
from .user_files import read_text

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES, HEADER_SEARCH_CHARACTERS = 50, 2**18
_PLAIN = {mark: re.compile(rf"-?\d+([{mark}]\d+)?") for mark in ".,"}

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and the other names that a header may give it."""


@dataclasses.dataclass(frozen=True)
class Table:
    """The wanted columns of a file as text, and the line that each row came from. `name in table` finds a column."""

    path: Path
    separator: str
    lines: list[int]
    cells: dict[str, list[str]]

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def decimal_marks(self) -> str:
        """The likelier one first: spreadsheets choose semicolons where the comma is decimal."""
        return ",." if self.separator == ";" else ".,"

    def mistake(self, row: int, message: str) -> UsageError:
        """An error that names the file and the line of the row with this index."""
        return UsageError(f"{self.path}, line {self.lines[row]}: {message}")

    def text(self, column: str) -> list[str]:
        """A column in which no cell is empty."""
        if "" in self.cells[column]:
            raise self.mistake(self.cells[column].index(""), f"{column} is empty.")
        return self.cells[column]

    def numbers(self, column: str) -> list[float]:
        """A column of finite numbers. `1,5`, `1 234.5`, `25%` and `1/3` are read; an ambiguous `1,234` is refused."""
        cells = self.text(column)
        distinct = dict.fromkeys(cells)
        readings = {mark: {cell: read_number(cell, mark) for cell in distinct} for mark in self.decimal_marks}
        fitting = [mark for mark, read in readings.items() if all(map(math.isfinite, read.values()))]
        if not fitting:
            likely = max(readings.values(), key=lambda read: sum(map(math.isfinite, read.values())))
            cell = next(cell for cell in distinct if not math.isfinite(likely[cell]))
            alone = any(math.isfinite(read[cell]) for read in readings.values())
            cause = "has another decimal mark than the rest of its column" if alone else "is not a finite number"
            raise self.mistake(cells.index(cell), f"{column} {cell[:40]!r} {cause}.")
        mark = fitting[0]
        if len(fitting) > 1:
            for cell in distinct:
                if readings["."][cell] != readings[","][cell] and mark not in cell:
                    fix = "Leave out thousands separators, or write one more decimal."
                    raise self.mistake(cells.index(cell), f"{column} {cell!r} may be a decimal or thousands. {fix}")
        return [readings[mark][cell] for cell in cells]


def read_table(path: Path, required: Columns, optional: Columns, max_rows: float = math.inf) -> Table:
    """Reads the named columns of a UTF-8 file, in any order and letter case. Other columns are ignored."""
    text, wanted = read_text(path), {**required, **optional}
    names = {_plain(spelling): name for name, aliases in wanted.items() for spelling in (name, *aliases)}
    try:
        separator, header_line, header = _find_header(path, text, names, required)
        positions = {}
        for position, title in enumerate(header):
            if (name := names.get(_plain(title))) and positions.setdefault(name, position) != position:
                raise UsageError(f"{path}, line {header_line}: two columns hold the {name}. Keep one.")
        table = Table(path, separator, [], {name: [] for name in positions})
        # A blank line is added, which only a quote that is never closed can keep from being the last row.
        line, row = 0, []
        for line, row in _rows(text + "\n\n", separator):
            if line <= header_line or row == header or not any(row):
                continue
            table.lines.append(line)
            if len(table.lines) > max_rows:
                raise UsageError(f"{path} has more than the limit of {max_rows:,} rows.")
            if any(row[len(header) :]):
                raise table.mistake(-1, f"more cells than the header. Put quotes around a cell with {separator!r}.")
            for name, position in positions.items():
                table.cells[name].append(row[position] if position < len(row) else "")
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV table: {error}.") from None
    if row:
        raise UsageError(f"{path}, line {line}: a quote is never closed.")
    if not table.lines:
        raise UsageError(f"{path} has no rows under its header.")
    return table


def no_formula(cell: Any) -> Any:
    """A cell that is safe to write. A spreadsheet would run text that starts like a formula."""
    return re.sub(r"^(?=\s*[=+@-])", "'", cell) if isinstance(cell, str) else cell


def _find_header(path: Path, text: str, names: Mapping[str, str], required: Columns) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first row that names every required column."""
    top = "".join(itertools.islice(io.StringIO(text[:HEADER_SEARCH_CHARACTERS]), HEADER_SEARCH_LINES))
    missing = list(required)
    for separator in SEPARATORS:
        for line, row in _rows(top, separator):
            found = {names.get(_plain(title)) for title in row}
            absent = [name for name in required if name not in found]
            if not absent:
                return separator, line, row
            missing = min(missing, absent, key=len)
    raise UsageError(f"{path} has no column {missing[0]!r}. Its header must name: {', '.join(required)}.")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on."""
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    for row in reader:
        yield line, [cell.strip() for cell in row]
        line = reader.line_num + 1


def _plain(title: str) -> str:
    return re.sub(r"[\s_.:*-]", "", title).casefold()


def read_number(cell: str, decimal_mark: str) -> float:
    """The value of a cell written with this decimal mark, or NaN."""
    if plain := _PLAIN[decimal_mark].fullmatch(cell):  # most are, and large tables have millions
        return float(plain[0].replace(",", "."))
    cell = re.sub(r"^\((.*)\)$", r"-\1", cell.replace("−", "-").replace("–", "-"))
    if cell.endswith("%"):
        cell, divisor = cell[:-1].strip(), "100"
    else:
        cell, _, divisor = cell.partition("/")
    grouping = r"[\s'’,]" if decimal_mark == "." else r"[\s'’.]"
    whole, mark, fraction = cell.strip().partition(decimal_mark)
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+", whole):
        whole = re.sub(grouping, "", whole)
    try:
        return math.nan if "." in whole else float(whole + ("." if mark else "") + fraction) / int(divisor or 1)
    except (OverflowError, ValueError, ZeroDivisionError):
        return math.nan
