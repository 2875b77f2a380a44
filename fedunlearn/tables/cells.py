"""The cells of a file, held in columns. Only a column's different values become Python's."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.spelling import trim

TEXT = np.dtypes.StringDType()
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Column:
    """Each different cell once, trimmed, and for each row which one it has."""

    values: list[str]
    codes: Indices

    @classmethod
    def of(cls, cells: Collection[str]) -> "Column":
        index: dict[str, int] = {}
        code = {cell: index.setdefault(trim(cell), len(index)) for cell in dict.fromkeys(cells)}
        return cls(list(index), np.fromiter(map(code.__getitem__, cells), np.int64, len(cells)))

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.values))

    def look_up(self, index: Mapping[str, int]) -> Indices:
        """Each row's entry in `index`, or -1."""
        return np.array([index.get(value, -1) for value in self.values], np.int64)[self.codes]

    def rows_with(self, value: str) -> Indices:
        return np.flatnonzero(self.look_up({value: 0}) == 0)


@dataclass(frozen=True, eq=False)
class Typed:
    """A column that Parquet has as numbers, with NaN for none. Its place 0 is for the `name`."""

    name: str
    numbers: NDArray[np.float64]
    whole: bool

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes

    def __getitem__(self, places: Indices) -> np.ndarray:
        """As text."""
        numbers = self.numbers[places]
        text = (np.nan_to_num(numbers).astype(np.int64) if self.whole else numbers).astype(TEXT)
        text[np.isnan(numbers)], text[places == 0] = "", self.name
        return text


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a file, or all: its title and header too.

    Attributes:
        columns: of the whole file, as `TEXT` or typed; empty where a row ends early.
        places: where in those each row is.
        widths: how many cells each row has.
        lines: each row's line in the file; for Parquet, its row number.
        separator: None for Parquet; "" where there is no header to show it.
    """

    columns: Sequence[np.ndarray | Typed]
    places: Indices
    widths: Indices
    lines: Indices
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.places)

    @property
    def unit(self) -> str:
        return "row" if self.separator is None else "line"

    @property
    def size(self) -> int:
        """In bytes, but for what long cells take."""
        return sum(column.nbytes for column in self.columns)

    def row(self, row: int | np.integer) -> list[str]:
        """Trimmed."""
        place = self.places[[int(row)]]
        return [trim(column[place][0]) for column in self.columns]

    def text(self, column: int) -> np.ndarray:
        return self.columns[column][self.places]

    def column(self, column: int) -> Column:
        return Column.of(self.text(column).tolist())

    def is_filled(self, column: int) -> Mask:
        text = self.text(column)
        filled = text != ""
        unsure = np.flatnonzero(filled & ~np.strings.isalnum(text))
        filled[unsure[Column.of(text[unsure].tolist()).rows_with("")]] = False
        return np.asarray(filled)

    def any_filled(self, columns: Iterable[int] | None = None) -> Mask:
        """For each row, whether it has anything in these columns, or in any."""
        filled = np.zeros(len(self), np.bool_)
        for column in range(len(self.columns)) if columns is None else columns:
            if len(rows := np.flatnonzero(~filled)):
                filled[rows] = self.take(rows).is_filled(column)
        return filled

    def filled_columns(self) -> list[int]:
        return [at for at in range(len(self.columns)) if self.is_filled(at).any()]

    def take(self, rows: Indices | Mask | slice) -> "Cells":
        places, widths, lines = self.places[rows], self.widths[rows], self.lines[rows]
        return replace(self, places=places, widths=widths, lines=lines)

    def select(self, columns: Sequence[int]) -> "Cells":
        kept = [self.columns[at] for at in columns]
        return replace(self, columns=kept, widths=np.searchsorted(columns, self.widths))

    def emptied(self, column: int, rows: Mask) -> "Cells":
        if not rows.any():
            return self
        columns, old = list(self.columns), self.columns[column]
        if isinstance(old, Typed):
            columns[column] = typed = replace(old, numbers=old.numbers.copy())
            typed.numbers[self.places[rows]] = np.nan
        else:
            columns[column] = text = old.copy()
            text[self.places[rows]] = ""
        return replace(self, columns=columns)
