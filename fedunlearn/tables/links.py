"""The two tables that refer to nodes by their ids: edges, and sparse features."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import Cells, Column
from fedunlearn.tables.exclusions import Exclusions
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.identifiers import FEW_CELLS, MAIL
from fedunlearn.tables.nodes import Nodes, one_column_cause
from fedunlearn.tables.numbers import read_numbers
from fedunlearn.tables.spelling import doubtful_pair, fold
from fedunlearn.tables.table import Table, find_header, named_table, table_below
from fedunlearn.vocabulary import counted

ENDS = ("source", "target")
# Failing those, as exports of payments and calls name them.
ALL_ENDS = (
    ENDS,
    ("from", "to"),
    ("src", "dst"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("payer", "payee"),
)
END_KEYS = [key for pair in ALL_ENDS for key in pair]
_DATED = re.compile(r"^\d|\d{4}")
_GROUPED = re.compile(r"\d{1,3}([, ']\d{3})+")
_AS_FLOAT = re.compile(r"\d+\.\d*(e[+-]?\d{1,2})?|\d+e[+-]\d{1,2}")


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """`matrix` is [nodes, names]. The names are keys, in sorted order."""

    names: list[str]
    matrix: sparse.csr_array


def read_edges(
    file: str, cells: Cells, nodes: Nodes | None, excluded: Exclusions, findings: Findings
) -> Indices:
    """Return [2, m] positions of nodes. Without `nodes`, only check the table's form."""
    none = np.zeros((2, 0), np.int64)
    (header, keys), erased = find_ends(cells), np.zeros(len(cells), np.bool_)
    if header is None:
        erased = excluded.name_a_node(cells)
        table = _two_columns(file, cells.take(~erased), nodes, findings)
    else:
        table = table_below(file, cells, header, findings)
    if table is None or nodes is None:
        return none
    _note_unused(table, set(keys))
    # An erased row shows that the ids do match, even if all that are left lead outside.
    written, table = len(table), excluded.from_edges(table, keys)
    match = len(table) < written or erased.any()
    ends = _find_nodes(table, keys, nodes, known_to_match=bool(match))
    inside = (ends >= 0).all(axis=0)
    if len(table) >= FEW_CELLS and (ends >= 0).any() and not (inside.any() or match):
        cause = f"no edge has both its ids in {nodes.table.file}. Use the same ids in both."
        findings.refuse(file, cause)
    elif outside := int((~inside).sum()):
        findings.note(file, f"{counted(outside, 'edge')} left out, to ids that are not nodes here")
    return ends[:, inside]


def find_ends(cells: Cells) -> tuple[int | None, tuple[str, str]]:
    """Return the header's row, and the keys of the two columns of ids in it.

    Other names count only if just one pair has them, and not in a title such as "From 2026 to".
    """
    rows = ((find_header(cells, keys[:1], keys[1:]), keys) for keys in ALL_ENDS)
    if (usual := next(rows))[0] is not None:
        return usual
    others = [
        (row, keys)
        for row, keys in rows
        if row is not None and not any(map(_DATED.search, cells.row(row)))
    ]
    return others[0] if len(others) == 1 else usual


def _two_columns(file: str, cells: Cells, nodes: Nodes | None, findings: Findings) -> Table | None:
    """With or without a header: the edges begin at the first row that names a node."""
    cells = cells.take(cells.any_filled())
    if len(cells) == 0:
        return None
    known = [cells.column(at).look_up(nodes.index) >= 0 for at in cells.filled_columns() if nodes]
    start = int(np.any(known, axis=0).argmax())
    rows = cells.take(slice(start, None))
    used = rows.filled_columns()
    if len(used) == 2:
        if len(rows) == 1 and nodes and rows.row(0)[used[0]] not in nodes.index:
            start = 1  # just a header
        below = cells.take(slice(start, None)).select(used)
        if start > 1:
            findings.note(file, f"the {start} rows above the first known id are left out")
        elif len(below) and below.row(0) == ["0", "1"]:  # pandas names columns so
            findings.note(file, "its first row, 0 and 1, is read as an edge and not as a header")
        return named_table(file, below, list(ENDS), findings)
    cause = one_column_cause("'source' and 'target'")
    if len(used) > 2:
        cause = f"it has {len(used)} columns. Name the two with the ids 'source' and 'target'."
    elif _AS_FLOAT.match(rows.row(-1)[0].lower()):
        cause += " Write each id as the nodes' table does: 838, not 8.38e+02."
    findings.refuse(file, cause, rows.row(0)[0])
    return None


def read_sparse(
    file: str, cells: Cells, nodes: Nodes, excluded: Exclusions, findings: Findings
) -> SparseFeatures | None:
    id_names = (nodes.columns.id, "id")
    header = find_header(cells, id_names, ["feature"])
    if header is None:
        findings.refuse(file, "it needs a header with 'id', 'feature' and, if you like, 'value'.")
        return None
    table = table_below(file, cells, header, findings)
    if table is None:
        return None
    id_column = next(key for key in id_names if key in table.names)
    others = [name for key, name in table.names.items() if key not in (id_column, "feature")]
    if others and "value" not in table.names:
        findings.refuse(file, f"name its column '{others[0]}' 'value', or delete it.")
    _note_unused(table, {id_column, "feature", "value"})
    written, table = len(table), excluded.from_sparse(table, id_column)
    (rows,) = _find_nodes(table, (id_column,), nodes, known_to_match=len(table) < written)
    if strangers := int((rows < 0).sum()):
        findings.note(file, f"{counted(strangers, 'row')} left out, of ids that are not nodes here")

    table.refuse(
        "feature", table["feature"].rows_with(""), "no feature. Name it, or delete the row."
    )
    addresses = np.array([bool(MAIL.search(name)) for name in table["feature"].values], bool)
    table.refuse_values("feature", addresses, "an e-mail address is no feature. Delete the row.")
    if addresses.any():
        return None
    keys = [fold(name) for name in table["feature"].values]
    names = sorted(set(keys))
    index = {name: position for position, name in enumerate(names)}
    columns = Column(keys, table["feature"].codes).look_up(index)
    if pair := doubtful_pair(names):  # among words, these are often two
        lines = " and ".join(str(table.cells.lines[columns == index[key]].min()) for key in pair)
        text = f"names as alike as those in {table.cells.unit}s {lines} are different features"
        findings.note(table.place("feature"), text)
    values = np.ones(len(table))
    if "value" in table.names:
        values = np.nan_to_num(read_numbers(table, "value"))

    entries = np.flatnonzero(rows >= 0)
    _, first, same = np.unique(
        (rows * len(names) + columns)[entries], return_index=True, return_inverse=True
    )
    clashes = entries[values[entries] != values[entries[first][same]]]
    table.refuse("feature", clashes, "this node has the feature twice, with two values. Keep one.")
    once = entries[first][values[entries[first]] != 0]
    shape = (len(nodes.ids), len(names))
    return SparseFeatures(
        names, sparse.csr_array((values[once], (rows[once], columns[once])), shape)
    )


def _find_nodes(
    table: Table, keys: tuple[str, ...], nodes: Nodes, *, known_to_match: bool
) -> Indices:
    """Return [keys, rows] positions, with -1 for an id that belongs to some other client."""
    found = np.array([table[key].look_up(nodes.index) for key in keys])
    alike = {_id_key(node) for node in nodes.ids} if (found < 0).any() else set()
    respelt = False
    for key in keys:
        table.refuse(key, table[key].rows_with(""), "no id. Fill it in, or delete the row.")
        wrong = np.array(
            [v not in nodes.index and _id_key(v) in alike for v in table[key].values], bool
        )
        respelt |= bool(wrong.any())
        table.refuse_values(
            key,
            wrong,
            f"no node has this id, but one in {nodes.table.file} has it in another spelling. "
            "Ids are text: write them alike, with the same letter case, zeros and decimals.",
        )
    if found.size and (found < 0).all() and not (respelt or known_to_match):
        cause = f"none of the ids in this file is in {nodes.table.file}. Use the same ids in both."
        table.refuse(keys[0], np.zeros(1, np.int64), cause)
    return found


def _id_key(node: str) -> str:
    """What a spreadsheet or a table library may have made of an id."""
    key = fold(re.sub("[, ']", "", node) if _GROUPED.fullmatch(node) else node)
    return f"{float(key):.15g}" if _AS_FLOAT.fullmatch(key) else key


def _note_unused(table: Table, used: set[str]) -> None:
    if unused := [f"'{name}'" for key, name in table.names.items() if key not in used]:
        table.findings.note(table.file, f"unused: {', '.join(unused)}")
