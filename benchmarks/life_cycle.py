"""`train` and `forget` on a data set's tables, beside torch-geometric's GCN on the graphs pooled.

`docs/results.md` has the command.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from scipy import sparse
from tabulate import tabulate
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.hard_graphs import HARD_GRAPHS
from fedunlearn import api
from fedunlearn.devices import fix_threads
from fedunlearn.graphs.datasets import dataset_label, load_dataset
from fedunlearn.graphs.graph import Graph, Part
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation.scenario import deal, leaver_names
from fedunlearn.store.manifest import read_manifest
from fedunlearn.tables.writing import write_graph

EPOCHS, HIDDEN = 200, 64
GENERATED_NODES = 6000


def pooled_accuracy(graphs: Iterable[Graph], seed: int) -> float:
    """The test accuracy of the epoch that validates best."""
    listed = list(graphs)
    features = sparse.vstack([graph.features for graph in listed], format="coo")
    x = torch.sparse_coo_tensor(
        torch.tensor(np.array(features.coords)), torch.tensor(features.data), features.shape
    ).coalesce()
    x = x.to_dense() if features.nnz > 0.05 * x.numel() else x
    edges = torch.tensor(np.array(sparse.block_diag([g.adjacency for g in listed]).nonzero()))
    adjacency = to_torch_csr_tensor(*gcn_norm(edges.long(), num_nodes=len(x)), size=len(x))
    labels = torch.tensor(np.concatenate([graph.labels for graph in listed]))
    parts = torch.tensor(np.concatenate([graph.parts for graph in listed]))

    torch.manual_seed(seed)
    first = GCNConv(x.shape[1], HIDDEN, normalize=False)
    second = GCNConv(HIDDEN, listed[0].classes, normalize=False)
    optimiser = torch.optim.Adam(
        [*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4
    )
    scores = []
    for _ in range(EPOCHS + 1):
        hidden = first(x, adjacency).relu()
        with torch.no_grad():
            right = (second(hidden, adjacency).argmax(dim=1) == labels).float()
        scores.append([float(right[parts == part].mean()) for part in (Part.VAL, Part.TEST)])
        logits, training = second(dropout(hidden), adjacency), parts == Part.TRAIN
        optimiser.zero_grad()
        torch.autograd.backward(cross_entropy(logits[training], labels[training]))
        optimiser.step()
    return max(scores, key=lambda pair: pair[0])[1]


def latest(store: api.Store, name: str) -> dict[str, float]:
    entry = read_manifest(store.path).latest
    assert entry
    return {name: entry.accuracy or 0.0, f"{name} rounds": entry.rounds}


def measure(dataset: str, seed: int, folder: Path) -> dict[str, float]:
    settings, draw = ExperimentSettings.parse({}), HARD_GRAPHS.get(dataset)
    graph = draw(GENERATED_NODES, np.random.default_rng(seed)) if draw else load_dataset(dataset)
    shares, leavers = deal(graph, settings, seed), leaver_names(settings, seed)
    (folder / "clients").mkdir()
    for name, share in shares.items():
        write_graph(folder / "clients" / name, share.graph, share.nodes)

    figures = {"pooled": pooled_accuracy((share.graph for share in shares.values()), seed)}
    store = api.train(folder / "clients", folder / "store", settings={"seed": seed})
    figures |= latest(store, "train")
    fedavg = {"seed": seed, "trainer": "fedavg", "local-steps": 3}
    figures |= latest(api.train(folder / "clients", folder / "fedavg", settings=fedavg), "fedavg")
    remaining = (share.graph for name, share in shares.items() if name not in leavers)
    figures["pooled, remaining"] = pooled_accuracy(remaining, seed)
    store.forget(leavers)
    return figures | latest(store, "forget")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", help=f"also {', '.join(HARD_GRAPHS)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    call = parser.parse_args()
    fix_threads()
    for dataset in call.datasets:
        runs = []
        for seed in call.seeds:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(measure(dataset, seed, Path(folder)))
        rows = [{"seed": seed, **run} for seed, run in zip(call.seeds, runs, strict=True)]
        mean = {"seed": "mean"} | {key: fmean(run[key] for run in runs) for key in runs[0]}
        print(
            dataset_label(dataset),
            tabulate([*rows, mean], "keys", floatfmt=".3g"),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
