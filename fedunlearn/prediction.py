"""A stored model on a folder of tables. This runs where the tables are, and sends nothing."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from fedunlearn.catalog import BACKBONES
from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Graph
from fedunlearn.models.inputs import Inputs
from fedunlearn.quality.deciding import decide
from fedunlearn.store.tensors import Model
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.encoding import encode
from fedunlearn.tables.findings import refusal
from fedunlearn.tables.folder import is_table, read_folder
from fedunlearn.tables.nodes import Nodes
from fedunlearn.tables.writing import as_text, write_csv

if TYPE_CHECKING:
    from torch_geometric.data import Data

MAX_DENSE_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """A row for each node, in the order of the input. `probabilities` is [nodes, classes]."""

    ids: list[str]
    labels: list[str]
    classes: list[str]
    probabilities: NDArray[np.float32]
    notes: list[str]

    def write(self, path: Path, *, probabilities: bool = False) -> None:
        shown = self.classes if probabilities else []
        rows = (
            [as_text(node), as_text(label), *(f"{p:.6f}" for p in row[: len(shown)])]
            for node, label, row in zip(self.ids, self.labels, self.probabilities, strict=True)
        )
        write_csv(path, ["id", "label", *(f"p_{name}" for name in shown)], rows)


def predict(model: Model, folder: Path, columns: Columns, warnings: list[str]) -> Prediction:
    nodes, graph = _read(model, folder, columns)
    with torch.no_grad():
        inputs = Inputs.of(graph, torch.device("cpu"))
        logits = BACKBONES.load(model.backbone).logits(model.weights, inputs)
    order = nodes.file_order
    return Prediction(
        ids=[nodes.ids[at] for at in order],
        labels=[
            model.schema.classes[at]
            for at in decide(logits, inputs, model.threshold)[order].tolist()
        ],
        classes=list(model.schema.classes),
        probabilities=logits.softmax(dim=1).numpy()[order],
        notes=[*nodes.table.findings.notes, *warnings],
    )


def as_torch_geometric(model: Model, folder: Path, columns: Columns) -> "Data":
    from torch_geometric.data import Data

    nodes, graph = _read(model, folder, columns)
    graph = graph.subgraph(nodes.file_order)
    return Data(
        x=_as_tensor(graph.features),
        edge_index=torch.tensor(np.array(graph.adjacency.nonzero(), np.int64)),
        ids=[nodes.ids[at] for at in nodes.file_order],
        classes=list(model.schema.classes),
    )


def _as_tensor(features: sparse.csr_array) -> torch.Tensor:
    if math.prod(features.shape) <= max(MAX_DENSE_CELLS, 2 * features.nnz):
        return torch.tensor(features.toarray())
    entries = features.tocoo()
    places, values = torch.tensor(np.array(entries.coords)), torch.tensor(entries.data)
    return torch.sparse_coo_tensor(places, values, entries.shape, check_invariants=True).coalesce()


def _read(model: Model, folder: Path, columns: Columns) -> tuple[Nodes, Graph]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name one that has nodes.csv and edges.csv.")
    if not any(map(is_table, folder.iterdir())) and (
        found := min(filter(is_table, folder.glob("*/*")), default=None)
    ):
        raise InputError(
            f"{folder} is a federation. Name one client's folder, such as {found.parent}."
        )
    tables = read_folder(folder, folder.name, columns)
    graph = encode(tables, tables.nodes, model.schema) if tables.nodes else None
    if tables.findings.problems or not (tables.nodes and graph):
        raise InputError(
            "\n".join([str(refusal(tables.findings.problems)), *tables.findings.cells])
        )
    return tables.nodes, graph
