"""A federation's folder, and the tables in one client's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Indices
from fedunlearn.tables.cells import Cells
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.exclusions import NOTHING, Exclusions
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.links import END_KEYS, SparseFeatures, read_edges, read_sparse
from fedunlearn.tables.nodes import Nodes, read_nodes
from fedunlearn.tables.reading import PARQUET_ENDINGS, TEXT_ENDINGS, UnreadableError, read_cells

MAX_CLIENTS = 1000
BYTES_PER_ID = 200
TABLES = ("nodes", "edges", "features")
_ENDINGS = TEXT_ENDINGS + PARQUET_ENDINGS
_REMEDIES = {
    "nodes": "Give that name to the table with a row for each node",
    "edges": "Give that name to the table of links; with none, it is the line 'source,target'",
}


@dataclass(frozen=True, eq=False)
class Tables:
    """What one client's folder holds. `nodes` is None if they could not be read at all."""

    nodes: Nodes | None
    edges: Indices
    sparse: SparseFeatures | None
    findings: Findings

    @cached_property
    def size(self) -> int:
        """An estimate, in bytes."""
        nodes = (
            self.nodes.table.cells.size + BYTES_PER_ID * len(self.nodes.ids) if self.nodes else 0
        )
        return nodes + self.edges.nbytes + (16 * self.sparse.matrix.nnz if self.sparse else 0)


def list_clients(federation: Path) -> list[str]:
    if not federation.is_dir():
        raise InputError(
            f"{federation} is not a folder. It should hold one folder for each client."
        )
    names = [entry.name for entry in _visible(federation) if entry.is_dir()]
    if not names:
        raise InputError(
            f"{federation} has no clients. Give it one folder for each, named as the client, "
            "with the tables nodes.csv and edges.csv in it."
        )
    if len(names) > MAX_CLIENTS:
        raise InputError(f"{federation} has {len(names):,} clients; the limit is {MAX_CLIENTS:,}.")
    return names


def read_folder(
    folder: Path, client: str, columns: Columns, excluded: Exclusions = NOTHING
) -> Tables:
    """Never raises for what the folder holds: all that is wrong is in the findings."""
    findings, edges = Findings(), np.zeros((2, 0), np.int64)
    if not folder.is_dir():
        findings.refuse(
            client, "its folder is missing. Put it back or, if the client has left, forget it."
        )
        return Tables(None, edges, None, findings)

    files = _visible(folder)
    strangers = [file.name for file in files if not is_table(file)]
    if strangers:
        findings.note(client, f"unused files: {', '.join(strangers[:10])}")
    nodes, sparse, keys = None, None, columns.keyed()

    def read(table: str, *expected: str) -> tuple[str, Cells] | None:
        if file := _find(table, files, client, findings):
            try:
                return f"{client}/{file.name}", read_cells(file, expected)
            except UnreadableError as error:
                findings.refuse(f"{client}/{file.name}", str(error))
        return None

    if found := read("nodes", keys.id, keys.label):
        nodes = read_nodes(*found, columns, excluded, findings)
    if found := read("edges", *END_KEYS):
        edges = read_edges(*found, nodes, excluded, findings)
    if (found := read("features", "feature")) and nodes:
        sparse = read_sparse(*found, nodes, excluded, findings)
    return Tables(nodes, edges, sparse, findings)


def is_table(file: Path) -> bool:
    return file.stem.lower() in TABLES and file.suffix.lower() in _ENDINGS


def _find(table: str, files: list[Path], client: str, findings: Findings) -> Path | None:
    named = [file for file in files if file.name.lower().partition(".")[0] == table]
    readable = [file for file in named if is_table(file) and file.is_file()]
    if len(readable) == 1:
        return readable[0]
    if readable:
        findings.refuse(client, f"it has {' and '.join(f.name for f in readable)}. Keep one.")
    elif named:
        findings.refuse(
            f"{client}/{named[0].name}", f"save it as {table}.csv, .tsv or .parquet, in one file."
        )
    elif table in _REMEDIES:
        others = ", ".join([file.name for file in files if not is_table(file)][:10])
        held = f" (it has {others})" if others else ""
        findings.refuse(client, f"no {table}.csv, .tsv or .parquet{held}. {_REMEDIES[table]}.")
    return None


def _visible(folder: Path) -> list[Path]:
    """Less what editors, archivers and file systems leave behind."""
    litter = (".", "~$", "__MACOSX", "__pycache__", "lost+found", "Thumbs.db", "desktop.ini")
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(litter))
