"""The table of nodes: one row for each id, in the order of the ids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import Cells, Column
from fedunlearn.tables.columns import SPLIT, Columns
from fedunlearn.tables.exclusions import Exclusions
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.numbers import Readings
from fedunlearn.tables.spelling import column_key, fold
from fedunlearn.tables.table import Table, find_header, table_below
from fedunlearn.vocabulary import counted

NO_LABEL_COLUMN = (
    "it has no column '{}'. Name the column of classes with --label-column, or add an empty one."
)
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal"}
_TOTALS |= {"average", "mean", "median", "count"}
FOOTER_ROWS = 5


@dataclass(frozen=True, eq=False)
class Nodes:
    """Sorted, so that the order of a file's rows cannot change a model.

    `typed` has the column options as the user wrote them, and `columns` their keys.
    """

    table: Table
    typed: Columns

    @cached_property
    def columns(self) -> Columns:
        return self.typed.keyed()

    @cached_property
    def ids(self) -> list[str]:
        return self.table[self.columns.id].values

    @cached_property
    def index(self) -> dict[str, int]:
        return {node: position for position, node in enumerate(self.ids)}

    @property
    def file_order(self) -> Indices:
        return np.argsort(self.table.cells.lines)

    @cached_property
    def feature_columns(self) -> tuple[str, ...]:
        return _feature_columns(self.table, self.columns)

    @property
    def unread_columns(self) -> set[str]:
        return _unread_columns(self.table, self.columns)

    @cached_property
    def number_columns(self) -> tuple[str, ...]:
        """Those that may hold numbers."""
        return tuple(key for key in self.feature_columns if key not in self.columns.category)


def _feature_columns(table: Table, columns: Columns) -> tuple[str, ...]:
    allowed = table.names if columns.only is None else {*columns.only, *columns.named}
    others = {columns.id, columns.label, SPLIT, *columns.ignore}
    return tuple(key for key in table.names if key in allowed and key not in others)


def _unread_columns(table: Table, columns: Columns) -> set[str]:
    split = set() if SPLIT in columns.ignore else {SPLIT}
    return table.names.keys() - {
        *_feature_columns(table, columns),
        columns.id,
        columns.label,
        *split,
    }


def read_nodes(
    file: str, cells: Cells, typed: Columns, excluded: Exclusions, findings: Findings
) -> Nodes | None:
    columns = typed.keyed()
    header = find_header(cells, [columns.id])
    if header is None:
        _explain_no_header(file, cells.take(~excluded.name_a_node(cells)), typed, findings)
        return None
    table = table_below(file, cells, header, findings)
    if table is None:
        return None
    rows_written, table = len(table), excluded.from_nodes(table, columns.id)
    if len(table) == 0:
        findings.refuse(file, f"it has a header, but no rows{' left' * bool(rows_written)}.")
        return None

    ids = table[columns.id]
    table.refuse(columns.id, ids.rows_with(""), "no id. Give the row one, or delete it.")
    _check_margins(table, columns.id)

    _, first = np.unique(ids.codes, return_index=True)
    _check_repeats(table, columns, first[ids.codes])
    in_order = sorted(range(len(ids.values)), key=ids.values.__getitem__)
    rows = first[[code for code in in_order if ids.values[code]]]
    return Nodes(table.take(rows), typed) if len(rows) else None


def _check_margins(table: Table, key: str) -> None:
    """Refuse what reports put around their data, and would pass for nodes."""
    ids = table[key]
    if column_key(ids.values[ids.codes[0]]) == key:
        table.refuse(key, np.zeros(1, np.int64), "this looks like a second header. Delete it.")
    ids_have_spaces = " " in ids.values[ids.codes[len(table) // 2]]
    for row in range(len(table))[-FOOTER_ROWS:]:
        text = ids.values[ids.codes[row]]
        is_odd = " " in text and not ids_have_spaces
        is_remark = is_odd and sum(map(bool, table.cells.row(row))) == 1
        if is_remark or fold(text).rstrip(":") in _TOTALS:
            cause = "this looks like a footer, or a row of totals. Delete it."
            table.refuse(key, np.array([row]), cause)


def _check_repeats(table: Table, columns: Columns, first: Indices) -> None:
    """`first` has, for each row, the first row with its id."""
    repeats = np.flatnonzero(first != np.arange(len(table)))
    repeats = np.setdiff1d(repeats, table[columns.id].rows_with(""))
    if len(repeats) == 0:
        return
    unread = _unread_columns(table, columns)
    pairs = table.take(np.concatenate([repeats, first[repeats]]))
    used = [pairs[key].codes.reshape(2, -1) for key in table.names if key not in unread]
    differing = repeats[np.any([later != earlier for later, earlier in used], axis=0)]
    if len(differing):
        earlier = f"{table.cells.unit} {table.cells.lines[first[differing[0]]]}"
        table.refuse(columns.id, differing, f"{earlier} has this id with other values. Keep one.")
    else:
        table.findings.note(table.file, f"{counted(len(repeats), 'repeated row')} read once")


def _explain_no_header(file: str, cells: Cells, columns: Columns, findings: Findings) -> None:
    """Quote nothing but locally: what stands where a header should may be data."""
    rows = map(cells.row, range(min(10, len(cells))))
    top = max(rows, key=lambda row: sum(map(bool, row)), default=[""] * len(cells.columns))
    shown = " | ".join(filter(None, top))
    if len(top) == 1:
        findings.refuse(file, one_column_cause(f"'{columns.id}'"), shown)
    elif Readings.of(Column.of(top)).is_number.any():
        findings.refuse(
            file,
            f"it has no header. Add a first line that names its {len(top):,} columns, with "
            f"'{columns.id}' for the nodes' ids and '{columns.label}' for their classes.",
            shown,
        )
    else:
        findings.refuse(
            file,
            f"it has no column '{columns.id}'. Name the column of ids with --id-column, the "
            "same at every client. If the edges refer to row numbers, add a column of those.",
            shown,
        )
        if find_header(cells, [column_key(columns.label)]) is None:
            findings.refuse(file, NO_LABEL_COLUMN.format(columns.label))


def one_column_cause(wanted: str) -> str:
    return (
        f"it reads as a single column, but needs a header with {wanted}. Separate its cells with "
        "commas, semicolons or tabs, not spaces, and close every quote."
    )
