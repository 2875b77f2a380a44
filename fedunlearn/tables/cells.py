"""A file as a grid of text, read by DuckDB: no row is skipped, and no type guessed."""

import glob
import io
import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.spelling import column_key

TEXT_ENDINGS, PARQUET_ENDINGS = (".csv", ".tsv", ".txt"), (".parquet",)
MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 10_000
MAX_TITLE_ROWS = 50

_SEPARATORS = "\t;,|"
_TOO_WIDE = f"it has more than {MAX_COLUMNS:,} columns. Put sparse features in features.csv."
# DuckDB would download a missing extension, and spill to a folder in the working directory.
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
    "threads": 1,
}


class UnreadableError(Exception):
    """The text gives the cause and the remedy, and quotes nothing from the file."""


@dataclass(frozen=True, eq=False)
class Cells:
    """All rows of a file, its title and header too.

    Attributes:
        grid: [rows, columns] of text; None where a row ends early.
        lines: each row's line in the file; for Parquet, its row number.
        separator: None for Parquet; "" where there is no header to show it.
    """

    grid: NDArray[np.object_]
    lines: Indices
    separator: str | None = None

    @property
    def unit(self) -> str:
        return "row" if self.separator is None else "line"


def read_cells(path: Path, expected: Collection[str], *, may_be_a_list: bool = False) -> Cells:
    """`expected` has the keys of columns by which the header can be known.

    If it `may_be_a_list`, a file without such a header of several columns has a cell a line.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
        with duckdb.connect(config=_CONFIG) as database:
            if path.suffix.lower() in PARQUET_ENDINGS:
                return _read_parquet(database, path)
            return _read_text(database, path, expected, may_be_a_list)
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from None


def _read_parquet(database: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    try:
        table = database.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
        if len(table.columns) > MAX_COLUMNS:
            raise UnreadableError(_TOO_WIDE)
        rows = _as_grid(table.project("coalesce(columns(*)::varchar, '')"))
    except duckdb.Error:
        raise UnreadableError("it is not a whole Parquet file. Export it again.") from None
    return Cells(np.vstack([np.array(table.columns, object), rows]), np.arange(len(rows) + 1))


def _read_text(
    database: duckdb.DuckDBPyConnection, path: Path, expected: Collection[str], may_be_a_list: bool
) -> Cells:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnreadableError(f"line {line} is not UTF-8. Save the file as 'CSV UTF-8'.") from None
    if not text.strip():
        raise UnreadableError("it is empty. A table without rows still needs its header.")
    lines = text.removesuffix("\n").split("\n")
    top = lines[:MAX_TITLE_ROWS]
    if max(line.count(mark) for line in top for mark in _SEPARATORS) > MAX_COLUMNS:
        raise UnreadableError(_TOO_WIDE)
    dialect = _dialect_of_header(top, expected) or (_dialect("\t", top) if may_be_a_list else {})
    try:
        table = database.read_csv(
            io.BytesIO(text.encode()),
            header=False,
            all_varchar=True,
            null_padding=True,  # so a title is a row like any other
            na_values="\x01",  # so only that padding is null, and not an empty cell
            quotechar='"',
            escapechar='"',
            comment="",
            parallel=False,
            **dialect,
        )
        grid = _as_grid(table)
    except duckdb.Error as error:
        where = re.search(r"Error on Line: (\d+)", str(error))
        raise _malformed(f"line {where[1]}" if where else "a line") from None
    separator = dialect.get("sep", "")
    return Cells(grid, _line_numbers(grid, lines, separator), separator=separator)


def _dialect_of_header(lines: list[str], expected: Collection[str]) -> dict[str, Any]:
    """Left to itself, DuckDB takes whatever gives most columns: decimal commas too."""
    for line, mark in itertools.product(lines, _SEPARATORS):
        if mark in line and any(
            column_key(cell.strip(' "')) in expected for cell in line.split(mark)
        ):
            return _dialect(mark, lines)
    return {}


def _dialect(mark: str, lines: list[str]) -> dict[str, Any]:
    width = 2 + max(line.count(mark) for line in lines)
    columns = {f"column{position}": "varchar" for position in range(width)}
    return {"sep": mark, "columns": columns, "auto_detect": False}


def _as_grid(table: duckdb.DuckDBPyRelation) -> NDArray[np.object_]:
    columns = table.fetchnumpy().values()
    filled = [np.where(np.ma.getmaskarray(c), np.array(None), np.ma.getdata(c)) for c in columns]
    return np.stack(filled).T


def _line_numbers(grid: NDArray[np.object_], lines: list[str], separator: str) -> Indices:
    """Match rows to lines, which also shows that the reader has lost none."""
    starts = np.flatnonzero([bool(line) or grid.shape[1] == 1 for line in lines]) + 1
    if len(starts) == len(grid):
        return starts
    found, at = [], 0
    for row in grid:  # some cell has a line break
        if at == len(starts):
            break
        found.append(starts[at])
        breaks = sum(cell.count("\n") for cell in row if cell)
        spanned = filter(None, lines[starts[at] - 1 : starts[at] + breaks])
        marks = max(1, sum(cell is not None for cell in row) - 1)
        if breaks and all(line.count(separator) >= marks for line in spanned):
            raise _malformed(f"line {starts[at]}")  # two stray quotes, with whole rows between
        at = int(np.searchsorted(starts, starts[at] + breaks, side="right"))
    if at < len(starts) or len(found) < len(grid):
        raise _malformed(f"line {starts[at]}" if at < len(starts) else "a line")
    return np.array(found)


def _malformed(line: str) -> UnreadableError:
    return UnreadableError(
        f"{line} has too many cells, or a quote that is not closed. "
        "Put quotes around a cell that holds the separator or a quote, and double its own quotes."
    )
