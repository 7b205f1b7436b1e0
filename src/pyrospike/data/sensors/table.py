"""A table's cells, or those of a block of its rows, and their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import numpy as np

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.classes import plain
from pyrospike.data.sensors.numbers import DecimalMark, parse_number


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    columns: list[Sequence[str]]  # a cell may have spaces around it
    lines: Sequence[int]  # each row's number, as an editor or a spreadsheet shows it
    mark: DecimalMark  # shared by the blocks of a file
    broken: dict[int, str] = field(default_factory=dict)  # rows left empty, and why

    def matches(self, name: str) -> list[int]:
        """The columns called `name`, whatever its case and spaces."""
        wanted = plain(name)
        return [at for at, known in enumerate(map(plain, self.header)) if known == wanted]

    def find(self, name: str) -> int:
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{self.path}: {len(found)} columns are called {name!r}. Keep one.")
        raise InputError(
            f"{self.path}: has no column {name!r}. Add it, or correct its name, in UTF-8. "
            f"The columns are: {', '.join(filter(None, self.header))}."
        )

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.path}, row {self.lines[row]}"
        return where if column is None else f"{where}, column {self.header[column]!r}"

    def places(self) -> list[str]:
        """Of all rows."""
        start = f"{self.path}, row "
        return [f"{start}{line}" for line in self.lines]

    def cells(self, names: Sequence[str]) -> list[Sequence[str]]:
        return [self.columns[self.find(name)] for name in names]

    def texts(self, column: int) -> list[str]:
        """A column in which no cell may be empty."""
        cells = list(map(str.strip, self.columns[column]))
        if "" in cells:
            place = self.place(cells.index(""), column)
            raise InputError(f"{place}: is empty. Fill it in, or delete the row.")
        return cells

    def numbers(self, names: Sequence[str]) -> Floats:
        """[row, name], with NaN for whatever is not surely a number."""
        columns = self.cells(names)
        self.mark.learn(columns)
        cells: list[str] = []
        for column in columns:
            cells += column
        values = self.mark.parse(cells)
        return values.reshape(len(columns), -1).T.copy()

    def readings(self, names: Sequence[str]) -> tuple[Floats, dict[int, str]]:
        """The numbers, and what is wrong with each row that holds a NaN instead.

        A fault of the table's form, which may spoil other rows too, is an error.
        """
        self.require_unbroken()
        values, columns = self.numbers(names), list(map(self.find, names))
        faults: dict[int, str] = {}
        for row, at in np.argwhere(np.isnan(values)).tolist():
            place, cell = self.place(row, columns[at]), self.columns[columns[at]][row].strip()
            if isfinite(parse_number(cell)):
                raise InputError(
                    f"{place}: {self.mark.objection(cell)}. Save it with commas between the "
                    "cells, decimal points, and no thousands separators."
                )
            cause = f"{cell[:40]!r} is not a number" if cell else "the reading is missing"
            faults.setdefault(row, f"{place}: {cause}")
        return values, faults

    def require_unbroken(self) -> None:
        if self.broken:
            row = min(self.broken)
            raise InputError(f"{self.place(row)}: {self.broken[row]}")
