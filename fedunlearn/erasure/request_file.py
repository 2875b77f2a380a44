"""From the file that names what is to be erased to a request in the client's book.

No message quotes a cell, since logs would then hold the very ids that are to go.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from fedunlearn.erasure.book import Book, Filing
from fedunlearn.erasure.contents import count_absent, names_in
from fedunlearn.erasure.respelling import old_spellings
from fedunlearn.errors import InputError
from fedunlearn.tables.cells import Cells
from fedunlearn.tables.exclusions import Exclusions, Pseudonyms, Role, pseudonyms
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.folder import Tables
from fedunlearn.tables.links import END_KEYS, ENDS, find_ends
from fedunlearn.tables.reading import UnreadableError, read_cells
from fedunlearn.tables.spelling import column_key, fold
from fedunlearn.tables.table import Table, find_header, named_table, table_below
from fedunlearn.vocabulary import PartKind

_COLUMNS = {"nodes": ("id",), "edges": ENDS, "features": ("id", "feature")}
_NEVER_HELD = (
    "{} has never held this id, so nothing is erased. Ids are text: write it as its tables do, "
    "with the same letter case and zeros."
)


@dataclass(frozen=True)
class Draft:
    """A request that is in the book, but not saved. `notes` say what its user should know.

    `ids` are those of all the nodes that it names.
    """

    filing: Filing
    notes: list[str]
    ids: Pseudonyms


def draft_request(book: Book, tables: Tables, id_column: str, kind: PartKind, path: Path) -> Draft:
    """`tables` are without all that the book has erased."""
    held = np.union1d(book.held(), names_in(tables, book.key))
    held = np.setdiff1d(held, old_spellings(tables, book, book.last_mark))
    table, keys = _read(path, kind, column_key(id_column), Exclusions(book.key, {"nodes": held}))
    finder = _Finder(table, book.key, held, book.client)
    ends = [finder.ids(key) for key in keys if key != "feature"]
    items = finder.features(ends[0]) if kind == "features" else reduce(np.add, ends)
    if table.findings.problems:
        # Tables that cannot be read may be why an id is not known.
        problems = table.findings.problems + ([] if tables.nodes else tables.findings.problems)
        raise InputError("\n".join(problems))
    ids = pseudonyms(book.key, "id", tables.nodes.ids if tables.nodes else ())
    if len(ids) and np.isin(ids, items).all():
        raise InputError(f"{path} names every node of {book.client}. Forget the client instead.")

    earlier, notes = list(book.filings), []
    if (filing := book.add(kind, items)) in earlier:
        notes.append(f"{book.client}: this very request has been filed before.")
    elif absent := count_absent(kind, filing.items, tables, book.key):
        notes.append(
            f"{book.client}: not in its tables now, or erased already: {absent:,} of the {kind} "
            "named. If any comes back, it stays out."
        )
    return Draft(filing, notes, np.concatenate(ends))


def count_also_held(book: Book, id_column: str, path: Path) -> int:
    """How many of the nodes in another client's request this one has trained on, and not erased."""
    table, (key,) = _read(path, "nodes", column_key(id_column), Exclusions())
    named = pseudonyms(book.key, "id", table[key].values)
    return len(np.setdiff1d(np.intersect1d(named, book.held()), book.erased_nodes(book.last_mark)))


def _read(path: Path, kind: PartKind, own_id: str, held: Exclusions) -> tuple[Table, list[str]]:
    """Return the table, and the keys of the columns that count."""
    wanted = [(own_id, key) if key == "id" else (key,) for key in _COLUMNS[kind]]
    try:
        keys = END_KEYS if kind == "edges" else [key for choices in wanted for key in choices]
        cells = read_cells(path, keys, may_be_a_list=kind == "nodes")
    except UnreadableError as error:
        raise InputError(f"{path}: {error}") from None
    if kind == "edges":
        wanted = [(key,) for key in find_ends(cells)[1]]
    findings, header = Findings(), find_header(cells, *wanted)
    if header is None:
        table = _without_header(path, cells, _COLUMNS[kind], findings)
    else:
        table = table_below(str(path), cells, header, findings)
        title = cells.take(slice(header))
        if len(above := title.lines[held.name_a_node(title)]):
            raise InputError(f"{path}, line {above[0]}: an id above the header. Move it below.")
    if table is None or findings.problems:
        raise InputError("\n".join(findings.problems))
    if kind == "nodes" and "feature" in table.names:
        raise InputError(
            f"{path} has a column 'feature', but --nodes erases whole nodes. Give it as "
            "--features, or delete that column."
        )
    if len(table) == 0:
        raise InputError(f"{path} has a header, but names no {kind}.")
    return table, [next(key for key in choices if key in table.names) for choices in wanted]


def _without_header(
    path: Path, cells: Cells, names: Collection[str], findings: Findings
) -> Table | None:
    """A bare list is safe to take, since every one of its rows must name what the client held."""
    used = cells.filled_columns()
    if len(used) != len(names):
        raise InputError(f"{path} needs a header with {' and '.join(map(repr, names))}.")
    return named_table(str(path), cells.select(used), list(names), findings)


@dataclass(frozen=True, eq=False)
class _Finder:
    """Refuses, in the table's findings, each row that names what is not among `held`."""

    table: Table
    key: bytes
    held: Pseudonyms
    client: str

    def ids(self, column: str) -> Pseudonyms:
        ids, empty = (
            self._of("id", self.table[column].values, column),
            self.table[column].rows_with(""),
        )
        self.table.refuse(column, empty, "no id. Fill it in, or delete the row.")
        unknown = np.setdiff1d(np.flatnonzero(~np.isin(ids, self.held)), empty)
        cause = _NEVER_HELD.format(self.client)
        if len(unknown) and self.table.cells.lines[unknown[0]] == 1 < len(self.table):
            cause += f" A header, which a file of several columns needs, must have '{column}'."
        self.table.refuse(column, unknown, cause)
        return ids

    def features(self, ids: Pseudonyms) -> Pseudonyms:
        """A name that both a column and a sparse feature have stands for both."""
        written = self.table[column := "feature"].values
        names = np.array(
            [
                self._of("column", list(map(column_key, written)), column),
                self._of("sparse", list(map(fold, written)), column),
            ]
        )
        known = np.isin(names, self.held)
        self.table.refuse(
            column,
            np.flatnonzero(~known.any(axis=0)),
            f"{self.client} has never had this feature, so nothing is erased. Name a column of its "
            "nodes, but not the id, label or split; or a sparse feature.",
        )
        entries: Pseudonyms = (ids + names)[known]
        return entries

    def _of(self, role: Role, values: list[str], column: str) -> Pseudonyms:
        return pseudonyms(self.key, role, values)[self.table[column].codes]
