"""The one reader of tables, as people and spreadsheets save them: whole, in blocks or live."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import isnan
from pathlib import Path
from typing import TextIO

from pyrospike.common.errors import InputError
from pyrospike.data.classes import plain
from pyrospike.data.npz import has_labels, is_arrays, read_array
from pyrospike.data.sensors.header import Header, Lines, filled_width, find_header
from pyrospike.data.sensors.numbers import DecimalMark, parse_number
from pyrospike.data.sensors.table import Table

BLOCK_ROWS = 1024
LONGEST_ROW = 1 << 16  # characters; within the csv module's limit for a cell
TOTALS = ("total", "totals", "subtotal", "subtotals", "grand total", "sum", "average", "mean")
_TOTALS = re.compile(rf"({'|'.join(TOTALS)})\b", re.IGNORECASE)
_DAMAGED = "\0\n"
_MEND_THE_ROW = (
    "Complete or delete the row, name every column, and quote cells that hold the separator."
)

_Row = tuple[int, list[str] | str]  # its line, and its cells or why it has none


def read_table(path: Path) -> Table:
    """All of a CSV file with a header, or of an `.npz` file with readings `x` and labels `y`."""
    (table,) = _file_blocks(path, (), None)
    table.require_unbroken()
    return table


def read_blocks(path: Path, wanted: Sequence[str]) -> Iterator[Table]:
    """The same in constant memory, for a file whose columns of numbers are known."""
    ahead = _file_blocks(path, wanted, BLOCK_ROWS)  # opens the file only if it is asked
    for table in _file_blocks(path, wanted, BLOCK_ROWS):
        cells = table.cells(wanted)
        table.mark.learn(cells)
        while table.mark.needs_proof(cells) and (later := next(ahead, None)):
            table.mark.learn(later.cells(wanted))
        yield table


def numbered_lines(text: TextIO) -> Lines:
    for number in count(1):
        if not (line := text.readline(LONGEST_ROW)):
            return
        rest = line
        while len(rest) == LONGEST_ROW and not rest.endswith("\n"):
            line, rest = _DAMAGED, text.readline(LONGEST_ROW)
        yield number, _DAMAGED if "\0" in line else line.removeprefix("\ufeff")


def blocks_of(lines: Lines, path: Path, wanted: Sequence[str], size: int | None) -> Iterator[Table]:
    """Each block is handed on as soon as it has `size` rows."""
    try:
        header, lines = find_header(lines, wanted, path)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error}). Save it as 'CSV UTF-8'.") from None
    mark, any_rows = DecimalMark(header.separator), False
    rows: list[_Row] = []
    for found in _Body(header, lines, wanted).read():
        if isinstance(found, tuple):
            rows.append(found)
            any_rows = True
            if len(rows) != size:
                continue
        if rows:
            yield _as_table(path, header, rows, mark)
            rows = []
        if isinstance(found, Header):
            header = found
    if not any_rows:
        raise InputError(f"{path}: has no rows under its header. Give a table of readings.")
    if rows:
        yield _as_table(path, header, rows, mark)


def _file_blocks(path: Path, wanted: Sequence[str], size: int | None) -> Iterator[Table]:
    if not path.is_file():
        raise InputError(f"{path}: not a file. Give a CSV file of sensor readings.")
    try:
        if is_arrays(path):
            yield _read_arrays(path)
            return
        # A bad byte spoils only its own cell, unless any cell may become a name in a model.
        with path.open(encoding="utf-8", errors="replace" if wanted else "strict") as text:
            yield from blocks_of(numbered_lines(text), path, wanted, size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the file's permissions.") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not a CSV file in UTF-8 ({error}). Save it as 'CSV UTF-8'."
        ) from None


def _read_arrays(path: Path) -> Table:
    cure = "Save `x` [row, feature] and `y` [row] with numpy.savez."
    try:
        x = read_array(path, "x", cure)
        named = {f"x{at}": values for at, values in enumerate(x.reshape(len(x), -1).T)}
        if has_labels(path):
            named["y"] = read_array(path, "y", cure).reshape(len(x))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: not a table of readings ({error}). {cure}") from None
    columns: list[Sequence[str]] = [list(map(str, values.tolist())) for values in named.values()]
    return Table(path, list(named), columns, range(1, len(x) + 1), DecimalMark(","))


def _as_table(path: Path, header: Header, rows: list[_Row], mark: DecimalMark) -> Table:
    names = header.names
    broken = {at: cause for at, (_, cause) in enumerate(rows) if isinstance(cause, str)}
    filled = [[""] * len(names) if isinstance(cells, str) else cells for _, cells in rows]
    columns: list[Sequence[str]] = list(zip(*filled, strict=False))  # unnamed cells may differ
    return Table(path, names, columns[: len(names)], [line for line, _ in rows], mark, broken)


class _Body:
    """What follows a header: rows, and the headers of logs that were joined on."""

    def __init__(self, header: Header, lines: Lines, wanted: Sequence[str]) -> None:
        self._header, self._lines, self._wanted = header, lines, wanted
        self._width = len(header.names)
        self._lost = ""  # why no row can be read until the next good header
        self._put_back: list[tuple[int, str]] = []

    def read(self) -> Iterator[_Row | Header]:
        for number, line in self._lines:
            cells = line.split(self._header.separator)
            if '"' not in line and self._is_plainly_a_row(cells):
                yield number, cells
            else:
                self._put_back.append((number, line))
                yield from self._read_carefully()

    def _read_carefully(self) -> Iterator[_Row | Header]:
        while self._put_back:
            number, line = self._put_back.pop()
            cells = self._split(line)
            if isinstance(cells, str) or self._is_plainly_a_row(cells):
                yield number, cells
            else:
                yield from self._examine(number, [cell.strip() for cell in cells])

    def _next_line(self) -> tuple[int, str] | None:
        return self._put_back.pop() if self._put_back else next(self._lines, None)

    def _split(self, line: str) -> list[str] | str:
        if line == _DAMAGED:
            return "is too long, or is not text. Delete the row."
        if '"' not in line:
            return line.split(self._header.separator)
        try:
            lines = self._while_quoted(line)
            return next(csv.reader(lines, delimiter=self._header.separator, skipinitialspace=True))
        except csv.Error:
            return "a quote is left open, and takes in the rows below. Close it."

    def _while_quoted(self, line: str) -> Iterator[str]:
        """The csv module asks for more lines within a quoted cell, which must not swallow a row."""
        yield line
        size = len(line)
        while size < LONGEST_ROW and (numbered := self._next_line()):
            inside = numbered[1].partition('"')[0]
            if inside.count(self._header.separator) >= self._width - 1:
                self._put_back.append(numbered)
                break
            size += len(numbered[1])
            yield numbered[1]
        raise csv.Error

    def _is_plainly_a_row(self, cells: list[str]) -> bool:
        """Spares nearly every row the examination."""
        header = self._header.cells
        fits = len(cells) == len(header) and not self._lost
        return fits and cells[0][:1].isdigit() and cells[0] not in header

    def _examine(self, number: int, cells: list[str]) -> Iterator[_Row | Header]:
        width = self._width
        if not any(cells) or _is_comment(cells, width):
            return
        if self._is_a_header(cells):
            yield from self._follow(number, replace(self._header, cells=cells))
        elif self._lost:
            yield number, self._lost
        elif len(cells) < width or (any(cells[width:]) and len(cells) != len(self._header.cells)):
            yield number, f"has {len(cells)} cells under {width} column names. {_MEND_THE_ROW}"
        elif _TOTALS.match(cells[0]):
            yield number, f"{cells[0]!r} is not a reading. Delete the row."
        else:
            yield number, cells

    def _is_a_header(self, cells: list[str]) -> bool:
        if not all(isnan(parse_number(cell)) for cell in cells[-2:]):
            return False
        known = set(map(plain, self._wanted or self._header.names)) - {""}
        return len(known & set(map(plain, cells))) > len(known) / 2

    def _follow(self, number: int, header: Header) -> Iterator[_Row | Header]:
        """Rows under a header that lacks a wanted column would be misread."""
        self._lost = ""
        if list(map(plain, header.names)) == list(map(plain, self._header.names)):
            return
        if self._wanted and header.count_named(self._wanted) == len(self._wanted):
            self._header, self._width = header, len(header.names)
            yield header
        else:
            self._lost = (
                "names the columns anew, and differently. Give each table in a file of its own, "
                "or put their columns in one order."
            )
            yield number, self._lost


def _is_comment(cells: list[str], width: int) -> bool:
    """A whole row that starts with a spreadsheet's error, such as #N/A, is none."""
    error = re.match("#[A-Z#]", cells[0]) and filled_width(cells) >= width
    return cells[0].startswith("#") and not error
