"""Tables that we write."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from fedunlearn.files import written_whole
from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part

# Up to here a graph's features become columns; beyond, a table of sparse features.
MAX_FEATURE_COLUMNS = 128

Rows = Iterable[Sequence[object]]
_NUMBER = re.compile(r"[+-]?[0-9.]*(e[+-]?[0-9]+)?")


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    with written_whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    is_formula = cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def write_graph(folder: Path, graph: Graph, ids: Indices) -> None:
    """Write a graph as one client's tables."""
    folder.mkdir()
    width = graph.features.shape[1]
    names = np.array([f"x{column:0{len(str(width - 1))}}" for column in range(width)])
    nodes: dict[str, Iterable[object]] = {
        "id": ids,
        "label": ["" if label == UNLABELLED else label for label in graph.labels],
        "split": ["" if part == Part.UNUSED else Part(part).name.lower() for part in graph.parts],
    }
    if width <= MAX_FEATURE_COLUMNS:
        nodes |= dict(zip(names, graph.features.toarray().T, strict=True))
    else:
        entries = graph.features.tocoo()
        features = {"id": ids[entries.row], "feature": names[entries.col], "value": entries.data}
        write_columns(folder / "features.csv", features)
    write_columns(folder / "nodes.csv", nodes)
    edges = sparse.triu(graph.adjacency).tocoo()
    write_columns(folder / "edges.csv", {"source": ids[edges.row], "target": ids[edges.col]})


def write_columns(path: Path, columns: Mapping[str, Iterable[object]]) -> None:
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
