"""A client's tables as a graph, by the schema."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fedunlearn.graphs.graph import UNLABELLED, Graph, Part, undirected
from fedunlearn.tables.folder import Tables
from fedunlearn.tables.names import check_spellings, read_categories, read_labels
from fedunlearn.tables.nodes import NO_LABEL_COLUMN, Nodes
from fedunlearn.tables.numbers import read_numbers
from fedunlearn.tables.parts import assign_parts
from fedunlearn.tables.schema import CategoryColumn, NumberColumn, Schema, SparseBlock
from fedunlearn.tables.spelling import fold
from fedunlearn.vocabulary import counted

# In a column's own units. A new export may hold what the scale was never fitted to.
MAX_FEATURE = 1e6


def encode(tables: Tables, nodes: Nodes, schema: Schema) -> Graph:
    """Return the graph without labels. What does not fit the schema goes into the findings."""
    size, table = len(nodes.ids), nodes.table
    if lacking := [
        f"'{column.name}'" for column in schema.columns if column.key not in table.names
    ]:
        table.findings.refuse(
            table.file,
            f"the model needs the columns {', '.join(lacking[:20])}. Add them, with empty cells "
            "if need be.",
        )
    blocks = [_numbers(nodes, [c for c in schema.numbers if c.key in table.names])]
    blocks += [_categories(nodes, c) for c in schema.categories if c.key in table.names]
    features = sparse.hstack([*blocks, _sparse(tables, nodes, schema.sparse)], format="csr")
    features.resize((size, schema.features))
    limit = schema.limit or MAX_FEATURE
    features.data = features.data.clip(-limit, limit)
    features.sort_indices()
    adjacency, nothing = undirected(tables.edges, size), np.full(size, UNLABELLED)
    unused = np.full(size, Part.UNUSED)
    classes = len(schema.classes), schema.class_weights or ()
    return Graph(features.astype(np.float32), adjacency, nothing, unused, *classes)


def with_labels(graph: Graph, nodes: Nodes, schema: Schema, seed: int) -> Graph:
    """A label that the schema does not know counts as none."""
    table, key = nodes.table, nodes.columns.label
    if key not in table.names:
        table.findings.refuse(table.file, NO_LABEL_COLUMN.format(nodes.typed.label))
        return graph
    classes = {fold(name): number for number, name in enumerate(schema.classes)}
    labels = read_labels(table, key).look_up(classes)
    parts = assign_parts(nodes, seed)[schema.borrow_validation]
    return replace(graph, labels=labels, parts=np.where(labels == UNLABELLED, Part.UNUSED, parts))


def _numbers(nodes: Nodes, columns: list[NumberColumn]) -> sparse.csr_array:
    """Built a column at a time, so that a wide table of mostly zeros is never dense."""
    rows, values = [np.zeros(0, np.int64)], [np.zeros(0)]
    for feature in _number_features(nodes, columns):
        rows.append(np.flatnonzero(feature))
        values.append(feature[rows[-1]])
    content = (np.concatenate(values), np.concatenate(rows), np.cumsum(list(map(len, rows))))
    return sparse.csc_array(content, shape=(len(nodes.ids), len(rows) - 1)).tocsr()


def _number_features(nodes: Nodes, columns: list[NumberColumn]) -> Iterator[NDArray[np.float64]]:
    for column in columns:
        numbers = read_numbers(nodes.table, column.key, nodes.number_columns)
        yield np.nan_to_num((numbers - column.centre) / column.scale)
        if log := column.log:
            yield np.nan_to_num((np.arcsinh(numbers / log.knee) - log.centre) / log.scale)
        if column.marks_missing:
            yield np.isnan(numbers).astype(np.float64)


def _categories(nodes: Nodes, column: CategoryColumn) -> sparse.csr_array:
    table, keys = nodes.table, read_categories(nodes.table[column.key])
    check_spellings(table, column.key, keys)
    found = keys.look_up({key: position for position, key in enumerate(column.categories)})
    rows = np.flatnonzero(found >= 0)
    if unknown := len(table) - len(rows) - len(keys.rows_with("")):
        text = f"{counted(unknown, 'cell')} with a category that the model does not know"
        table.findings.note(table.place(column.key), f"{text}, read as missing")
    shape = (len(table), len(column.categories))
    return sparse.csr_array((np.ones(len(rows)), (rows, found[rows])), shape)


def _sparse(tables: Tables, nodes: Nodes, block: SparseBlock) -> sparse.csr_array:
    shape = (len(nodes.ids), len(block.names))
    if tables.sparse is None:
        if block.required:
            client = nodes.table.file.rpartition("/")[0]
            tables.findings.refuse(client, "the model needs its sparse features, in features.csv.")
        return sparse.csr_array(shape)
    index = {name: position for position, name in enumerate(block.names)}
    entries = tables.sparse.matrix.tocoo()
    columns = np.array([index.get(name, -1) for name in tables.sparse.names], np.int64)[entries.col]
    known = columns >= 0
    values = entries.data[known] / block.scale
    return sparse.csr_array((values, (entries.row[known], columns[known])), shape)
