"""A file as columns of cells, read by DuckDB: no row is skipped, and no type guessed."""

import glob
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import TEXT, Cells, Typed
from fedunlearn.tables.spelling import column_key

TEXT_ENDINGS, PARQUET_ENDINGS = (".csv", ".tsv", ".txt"), (".parquet",)
MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 10_000
MAX_TITLE_ROWS = 50
MAX_LINE_MB = 2

# Text comes from DuckDB as Python's objects, so only this many cells at a time.
_CELLS_AT_ONCE = 4_000_000
_WHOLE = {
    f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
}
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


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_CONFIG)


def read_cells(path: Path, expected: Collection[str], *, may_be_a_list: bool = False) -> Cells:
    """`expected` has the keys of columns by which the header can be known.

    If it `may_be_a_list`, a file without such a header of several columns has a cell a line.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UnreadableError("it is a workbook. Save its sheet as 'CSV UTF-8'.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
        with connect() as database:
            if path.suffix.lower() in PARQUET_ENDINGS:
                return _read_parquet(database, path)
            return _read_text(database, path, expected, may_be_a_list)
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _read_parquet(database: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    try:
        table = database.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
        if len(table.columns) > MAX_COLUMNS:
            raise UnreadableError(_TOO_WIDE)
        rows = len(table)
        columns = list(_parquet_columns(table, rows))
    except duckdb.Error:
        raise UnreadableError("it is not a whole Parquet file. Export it again.") from None
    places = np.arange(rows + 1)
    return Cells(columns, places, np.full(rows + 1, len(columns)), places)


def _parquet_columns(table: duckdb.DuckDBPyRelation, rows: int) -> Iterator[np.ndarray | Typed]:
    # Single precision goes by its shortest decimals, as it would in a file of text.
    casts = {"DOUBLE": "", "FLOAT": "::varchar::double"} | dict.fromkeys(_WHOLE, "")
    kinds = list(map(str, table.types))
    fetched = _fetch(table, [casts.get(kind, "::varchar") for kind in kinds], rows)
    for name, kind, (values, absent) in zip(table.columns, kinds, fetched, strict=True):
        whole = kind in _WHOLE
        if kind in casts and not (whole and (np.abs(values[~absent].astype(float)) >= 2**53).any()):
            yield Typed(name, np.append(np.nan, np.where(absent, np.nan, values)), whole)
        else:
            yield np.append(np.array([name], TEXT), _as_text(values, absent))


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
    dialect = _dialect_of_header(top, expected)
    if not dialect and (may_be_a_list or any(_is_expected(line, expected) for line in top)):
        dialect = _dialect("\t", top)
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
            max_line_size=MAX_LINE_MB * 10**6,
            **dialect,
        )
        if len(lines) * len(table.columns) > _CELLS_AT_ONCE:
            table.create("cells")
            table = database.table("cells")
        columns, widths = [], np.zeros((), np.int64)
        for values, absent in _fetch(table, [""] * len(table.columns), len(lines)):
            columns.append(_as_text(values, absent))
            widths = widths + ~absent
    except duckdb.Error as error:
        if "Maximum line size" in str(error):
            raise UnreadableError(f"a line is longer than the limit of {MAX_LINE_MB} MB") from None
        where = re.search(r"Error on Line: (\d+)", str(error))
        raise _malformed(f"line {where[1]}" if where else "a line") from None
    separator = dialect.get("sep", "")
    numbers = _line_numbers(columns, widths, lines, separator)
    return Cells(columns, np.arange(len(widths)), widths, numbers, separator)


def _dialect_of_header(lines: list[str], expected: Collection[str]) -> dict[str, Any]:
    """Left to itself, DuckDB takes whatever gives most columns: decimal commas too."""
    for line, mark in itertools.product(lines, _SEPARATORS):
        if mark in line and any(_is_expected(cell, expected) for cell in line.split(mark)):
            return _dialect(mark, lines)
    return {}


def _is_expected(cell: str, expected: Collection[str]) -> bool:
    return column_key(cell.strip(' "')) in expected


def _dialect(mark: str, lines: list[str]) -> dict[str, Any]:
    width = 2 + max(line.count(mark) for line in lines)
    columns = {f"column{position}": "varchar" for position in range(width)}
    return {"sep": mark, "columns": columns, "auto_detect": False}


def _fetch(
    table: duckdb.DuckDBPyRelation, casts: list[str], rows: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each column's values, and where it has none."""
    wanted = [f"#{at}{cast} as c{at}" for at, cast in enumerate(casts, start=1)]
    step = max(1, _CELLS_AT_ONCE // (rows + 1))
    for start in range(0, len(wanted), step):
        for column in table.project(", ".join(wanted[start : start + step])).fetchnumpy().values():
            yield np.ma.getdata(column), np.ma.getmaskarray(column)


def _as_text(values: np.ndarray, absent: np.ndarray) -> np.ndarray:
    text = np.zeros(len(values), TEXT)
    text[~absent] = values[~absent].astype(TEXT)
    return text


def _line_numbers(
    columns: list[np.ndarray], widths: Indices, lines: list[str], separator: str
) -> Indices:
    """Match rows to lines, which also shows that the reader has lost none."""
    starts = np.flatnonzero([bool(line) or len(columns) == 1 for line in lines]) + 1
    if len(starts) == len(widths):
        return starts
    found, at = [], 0
    line_breaks = sum((np.strings.count(own, "\n") for own in columns), start=0 * widths)
    for breaks, width in zip(line_breaks, widths, strict=True):
        if at == len(starts):
            break
        found.append(starts[at])
        spanned = filter(None, lines[starts[at] - 1 : starts[at] + breaks])
        if breaks and all(line.count(separator) >= max(1, width - 1) for line in spanned):
            raise _malformed(f"line {starts[at]}")  # two stray quotes, with whole rows between
        at = int(np.searchsorted(starts, starts[at] + breaks, side="right"))
    if at < len(starts) or len(found) < len(widths):
        raise _malformed(f"line {starts[at]}" if at < len(starts) else "a line")
    return np.array(found)


def _malformed(line: str) -> UnreadableError:
    return UnreadableError(
        f"{line} has too many cells, or a quote that is not closed. "
        "Put quotes around a cell that holds the separator or a quote, and double its own quotes."
    )
