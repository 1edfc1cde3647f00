"""CSV tables as people save them from a spreadsheet: any usual separator, decimal commas, titles and blank rows."""

import csv
import dataclasses
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..envs.errors import UsageError

MAX_BYTES = 64 * 2**20
SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50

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
        readings = {mark: {cell: _number(cell, mark) for cell in distinct} for mark in ".,"}
        fitting = [mark for mark, read in readings.items() if all(map(math.isfinite, read.values()))]
        if not fitting:
            likely = max(readings.values(), key=lambda read: sum(map(math.isfinite, read.values())))
            cell = next(cell for cell in distinct if not math.isfinite(likely[cell]))
            alone = any(math.isfinite(read[cell]) for read in readings.values())
            cause = "has another decimal mark than the rest of its column" if alone else "is not a finite number"
            raise self.mistake(cells.index(cell), f"{column} {cell[:40]!r} {cause}.")
        mark = "," if self.separator == ";" else "."  # spreadsheets choose semicolons where the comma is decimal
        if len(fitting) == 1:
            mark = fitting[0]
        else:
            for cell in distinct:
                if readings["."][cell] != readings[","][cell] and mark not in cell:
                    fix = "Leave out thousands separators, or write one more decimal."
                    raise self.mistake(cells.index(cell), f"{column} {cell!r} may be a decimal or thousands. {fix}")
        return [readings[mark][cell] for cell in cells]


def read_table(
    path: str | Path, required: Columns, optional: Columns | None = None, max_bytes: int = MAX_BYTES
) -> Table:
    """Reads the named columns of a UTF-8 file, in any order and letter case. Other columns are ignored."""
    path = Path(path)
    text = read_text(path, max_bytes)
    wanted = {**required, **(optional or {})}
    names = {_plain(spelling): name for name, aliases in wanted.items() for spelling in (name, *aliases)}
    try:
        separator, header_line, header = _find_header(path, text, names, required)
        positions = {}
        for position, title in enumerate(header):
            if (name := names.get(_plain(title))) and positions.setdefault(name, position) != position:
                raise UsageError(f"{path}, line {header_line}: two columns hold the {name}. Keep one.")
        table = Table(path, separator, [], {name: [] for name in positions})
        for line, row in _rows(text, separator):
            if line <= header_line or row == header:
                continue
            table.lines.append(line)
            if any(row[len(header) :]):
                raise table.mistake(-1, f"more cells than the header. Put quotes around a cell with {separator!r}.")
            for name, position in positions.items():
                table.cells[name].append(row[position] if position < len(row) else "")
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV table: {error}.") from None
    if not table.lines:
        raise UsageError(f"{path} has no rows under its header.")
    return table


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """The text of a user's file, refused if it is missing, too large or not UTF-8."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file.")
    if path.stat().st_size > max_bytes:
        raise UsageError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB.")
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').") from None


def no_formula(cell: Any) -> Any:
    """A cell that is safe to write. A spreadsheet would run text that starts like a formula."""
    return re.sub(r"^(?=\s*[=+@-])", "'", cell) if isinstance(cell, str) else cell


def _find_header(path: Path, text: str, names: Mapping[str, str], required: Columns) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first row that names every required column."""
    top = "".join(itertools.islice(io.StringIO(text), HEADER_SEARCH_LINES))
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
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _plain(title: str) -> str:
    return re.sub(r"[\s_.:*-]", "", title).casefold()


def _number(cell: str, decimal_mark: str) -> float:
    """The value of a cell written with this decimal mark, or NaN."""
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
