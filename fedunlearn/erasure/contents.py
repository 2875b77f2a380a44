"""What a client's tables hold, as pseudonyms."""

import numpy as np

from fedunlearn.erasure.book import Book
from fedunlearn.tables.columns import SPLIT
from fedunlearn.tables.exclusions import Pseudonyms, pseudonyms
from fedunlearn.tables.folder import Tables
from fedunlearn.tables.nodes import Nodes
from fedunlearn.vocabulary import PartKind


def names_in(tables: Tables, key: bytes) -> Pseudonyms:
    """All that a request may name: ids, columns and sparse features."""
    nodes = tables.nodes
    return np.concatenate(
        [
            pseudonyms(key, "id", nodes.ids if nodes else ()),
            pseudonyms(key, "column", _erasable_columns(nodes) if nodes else ()),
            pseudonyms(key, "sparse", tables.sparse.names if tables.sparse else ()),
        ]
    )


def are_familiar(tables: Tables, book: Book) -> bool:
    """Whether most of the ids are ones that the client has trained on, if it has any on record.

    One that has left and come back has only its erasures, and cannot tell.
    """
    ids, held = pseudonyms(book.key, "id", tables.nodes.ids if tables.nodes else ()), book.held()
    return not (len(held) or book.filings) or 2 * int(np.isin(ids, held).sum()) > len(ids)


def count_absent(kind: PartKind, items: Pseudonyms, tables: Tables, key: bytes) -> int:
    """How many of a request's items the tables do not have."""
    if not (nodes := tables.nodes):
        return len(items)
    ids = pseudonyms(key, "id", nodes.ids)
    if kind != "features":
        there = ids if kind == "nodes" else ids[tables.edges[0]] + ids[tables.edges[1]]
        return len(np.setdiff1d(items, there))
    columns = _erasable_columns(nodes)
    for column, name in zip(columns, pseudonyms(key, "column", columns), strict=True):
        items = np.setdiff1d(items, np.delete(ids, nodes.table[column].rows_with("")) + name)
    if tables.sparse:
        entries, names = (
            tables.sparse.matrix.tocoo(),
            pseudonyms(key, "sparse", tables.sparse.names),
        )
        items = np.setdiff1d(items, ids[entries.row] + names[entries.col])
    return len(items)


def _erasable_columns(nodes: Nodes) -> list[str]:
    """An ignored one too, since a later request may bring it into the model."""
    others = nodes.columns.id, nodes.columns.label, SPLIT
    return [key for key in nodes.table.names if key not in others]
