"""The table in a grid of cells: its header, and its columns by name."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import MAX_TITLE_ROWS, Cells
from fedunlearn.tables.findings import Findings, counted
from fedunlearn.tables.spelling import column_key, trim


@dataclass(frozen=True, eq=False)
class Column:
    """Each different cell once, trimmed, and for each row which one it has."""

    values: list[str]
    codes: Indices

    @classmethod
    def of(cls, cells: Collection[str | None]) -> "Column":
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
class Table:
    """The rows below a header. `names` has each column's key, and its name as written."""

    file: str
    names: dict[str, str]
    cells: Cells
    findings: Findings
    _columns: dict[str, Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.cells.grid)

    def __getitem__(self, key: str) -> Column:
        if key not in self._columns:
            self._columns[key] = Column.of(self.cells.grid[:, self._positions[key]].tolist())
        return self._columns[key]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.names)}

    def take(self, rows: Indices) -> "Table":
        return replace(self, cells=_take(self.cells, rows))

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
    for row, texts in enumerate(cells.grid[:MAX_TITLE_ROWS]):
        keys = {column_key(text) for text in texts if trim(text)}
        if all(keys.intersection(choices) for choices in wanted):
            found[row] = len(keys)
        elif found and keys:
            break  # the data has begun
    return max(found, key=found.__getitem__, default=None)


def table_below(file: str, cells: Cells, header: int, findings: Findings) -> Table | None:
    written = [trim(name) for name in cells.grid[header]]
    names = written[: max(position for position, name in enumerate(written) if name) + 1]
    return named_table(file, _take(cells, np.arange(header + 1, len(cells.grid))), names, findings)


def named_table(file: str, cells: Cells, names: list[str], findings: Findings) -> Table | None:
    """Drop empty rows and repeated headers. Refuse rows that may have slipped a column."""
    grid, width = cells.grid, len(names)
    lead = next(position for position, name in enumerate(names) if name)
    first = Column.of(grid[:, lead].tolist())
    dropped = [row for row in first.rows_with("") if not any(map(trim, grid[row]))]
    rules = first.look_up({value: 0 for value in first.values if _is_rule(value)}) == 0
    dropped += [r for r in np.flatnonzero(rules) if all(map(_is_rule, filter(None, grid[r])))]
    dropped += [
        r for r in first.rows_with(names[lead]) if list(map(trim, grid[r, :width])) == names
    ]
    cells = _take(cells, np.delete(np.arange(len(grid)), dropped))

    short = np.flatnonzero([cell is None for cell in cells.grid[:, width - 1]])
    long = np.flatnonzero(_is_filled(cells.grid[:, width:]).any(axis=1))
    if len(long) == len(cells.grid) > 0:
        cause = "every row has more cells than the header. Name all columns, R's row names too."
        findings.refuse(file, cause)
        return None
    for rows, cause in (
        (short, f"fewer cells than the header's {width}. Complete the row, or delete it."),
        (long, f"more cells than the header's {width}. Quote a cell that holds the separator."),
    ):
        if len(rows):
            findings.refuse(_lines(file, cells, rows), cause)
    cells = _take(cells, np.delete(np.arange(len(cells.grid)), np.concatenate([short, long])))

    # pandas and R write their row numbers under an empty name.
    used = [at for at, name in enumerate(names) if name or _is_filled(cells.grid[:, at]).any()]
    named = [names[at] or "unnamed" for at in used]
    if twice := [key for key, count in Counter(map(column_key, named)).items() if count > 1]:
        findings.refuse(file, f"several columns are named '{twice[0]}'. Give each its own name.")
        return None
    cells = replace(cells, grid=cells.grid[:, used])
    return Table(file, {column_key(name): name for name in named}, cells, findings)


def _is_rule(cell: str) -> bool:
    """As database shells draw under a header."""
    return len(cell) > 1 and not cell.strip("-= ")


def _is_filled(cells: NDArray[np.object_]) -> NDArray[np.bool_]:
    filled = [bool(trim(cell)) for cell in cells.ravel().tolist()]
    return np.array(filled, np.bool_).reshape(cells.shape)


def _take(cells: Cells, rows: Indices) -> Cells:
    return replace(cells, grid=cells.grid[rows], lines=cells.lines[rows])


def _lines(file: str, cells: Cells, rows: Indices) -> str:
    more = f" (and {counted(len(rows) - 1, 'other')})" if len(rows) > 1 else ""
    return f"{file}, {cells.unit} {cells.lines[rows].min()}{more}"
