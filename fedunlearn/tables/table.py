"""The table in a grid of cells: its header, and its columns by name."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import Cells, Column
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.reading import MAX_TITLE_ROWS
from fedunlearn.tables.spelling import column_key
from fedunlearn.vocabulary import counted


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below a header. `names` has each column's key, and its name as written."""

    file: str
    names: dict[str, str]
    cells: Cells
    findings: Findings
    _columns: dict[str, Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, key: str) -> Column:
        if key not in self._columns:
            self._columns[key] = self.cells.column(self.positions[key])
        return self._columns[key]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.names)}

    def take(self, rows: Indices) -> "Table":
        return replace(self, cells=self.cells.take(rows))

    def place(self, key: str) -> str:
        return f"{self.file}, column '{self.names[key]}'"

    def refuse(self, key: str, rows: Indices, cause: str) -> None:
        """Name the first of the cells at fault, and count the others."""
        if len(rows):
            row = rows[self.cells.lines[rows].argmin()]
            place = f"{_lines(self.file, self.cells, rows)}, column '{self.names[key]}'"
            self.findings.refuse(place, cause, self[key].values[self[key].codes[row]] or None)

    def refuse_values(self, key: str, wrong: NDArray[np.bool_], cause: str) -> None:
        """As `refuse`, with `wrong` for each of the column's different values."""
        self.refuse(key, np.flatnonzero(wrong[self[key].codes]), cause)


def find_header(cells: Cells, *wanted: Collection[str]) -> int | None:
    """The row near the top that has a key from each of `wanted`; of several, the fullest."""
    found = {}
    for row in range(min(len(cells), MAX_TITLE_ROWS)):
        keys = {column_key(text) for text in cells.row(row) if text}
        if all(keys.intersection(choices) for choices in wanted):
            found[row] = len(keys)
        elif found and keys:
            break  # the data has begun
    return max(found, key=found.__getitem__, default=None)


def table_below(file: str, cells: Cells, header: int, findings: Findings) -> Table | None:
    written = cells.row(header)
    names = written[: max(position for position, name in enumerate(written) if name) + 1]
    return named_table(file, cells.take(slice(header + 1, None)), names, findings)


def named_table(file: str, cells: Cells, names: list[str], findings: Findings) -> Table | None:
    """Drop empty rows and repeated headers. Refuse rows that may have slipped a column."""
    width, lead = len(names), next(position for position, name in enumerate(names) if name)
    first = cells.column(lead)
    blank = first.rows_with("")
    dropped = list(blank[~cells.take(blank).any_filled()])
    rules = first.look_up({value: 0 for value in first.values if _is_rule(value)}) == 0
    dropped += [r for r in np.flatnonzero(rules) if all(map(_is_rule, filter(None, cells.row(r))))]
    dropped += [row for row in first.rows_with(names[lead]) if cells.row(row)[:width] == names]
    cells = cells.take(np.delete(np.arange(len(cells)), dropped))

    short = np.flatnonzero(cells.widths < width)
    long = np.flatnonzero(cells.any_filled(range(width, len(cells.columns))))
    if len(long) == len(cells) > 0:
        cause = "every row has more cells than the header. Name all columns, R's row names too."
        findings.refuse(file, cause)
        return None
    for rows, cause in (
        (short, f"fewer cells than the header's {width}. Complete the row, or close its quote."),
        (long, f"more cells than the header's {width}. Quote a cell that holds the separator."),
    ):
        if len(rows):
            findings.refuse(_lines(file, cells, rows), cause)
    cells = cells.take(np.delete(np.arange(len(cells)), np.concatenate([short, long])))

    # pandas and R write their row numbers under an empty name.
    used = [at for at, name in enumerate(names) if name or cells.is_filled(at).any()]
    named = [names[at] or "unnamed" for at in used]
    if twice := [key for key, count in Counter(map(column_key, named)).items() if count > 1]:
        findings.refuse(file, f"several columns are named '{twice[0]}'. Give each its own name.")
        return None
    return Table(file, {column_key(name): name for name in named}, cells.select(used), findings)


def _is_rule(cell: str) -> bool:
    """As database shells draw under a header."""
    return len(cell) > 1 and not cell.strip("-= ")


def _lines(file: str, cells: Cells, rows: Indices) -> str:
    more = f" (and {counted(len(rows) - 1, 'other')})" if len(rows) > 1 else ""
    return f"{file}, {cells.unit} {cells.lines[rows].min()}{more}"
