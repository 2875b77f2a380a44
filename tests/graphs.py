"""Small graphs for tests."""

import numpy as np
import torch
from scipy import sparse

from benchmarks.memorised import npz_arrays
from fedunlearn import learning
from fedunlearn.graphs.graph import Graph
from fedunlearn.graphs.protocols import with_split
from fedunlearn.models.gcn import GCN
from fedunlearn.models.inputs import Inputs

CPU = torch.device("cpu")


def rng(seed=0):
    return np.random.default_rng(seed)


def small_graph(nodes=60, features=40, classes=3, density=0.08, seed=0):
    """Most edges join nodes of one class, and each class favours its own columns."""
    random = rng(seed)
    labels = np.arange(nodes) % classes
    own_columns = np.arange(features) % classes == labels[:, None]
    present = random.random((nodes, features)) < density * np.where(own_columns, 2.5, 0.5)
    source = np.repeat(np.arange(nodes), 2)
    step = random.integers(1, 5, len(source)) * classes + (random.random(len(source)) < 0.15)
    edges = np.array([source, (source + step) % nodes])
    graph = Graph.from_edges(sparse.csr_array(present.astype(float)), edges, labels)
    return with_split(graph, (0.6, 0.2, 0.2), random)


def fitted(graph):
    """Return a graph's inputs, and a GCN that has learnt it."""
    inputs = Inputs.of(graph, CPU)
    start = GCN.initial(graph.features.shape[1], 16, graph.classes, rng())
    return inputs, learning.train(GCN, start, inputs, steps=80, rate=0.02, rng=rng())


def save_npz(path, graph, **changes):
    """A change to None leaves that array out."""
    np.savez(path, **{k: v for k, v in (npz_arrays(graph) | changes).items() if v is not None})
    return path


def assert_same_graph(actual, expected):
    np.testing.assert_array_equal(actual.features.toarray(), expected.features.toarray())
    np.testing.assert_array_equal(actual.adjacency.toarray(), expected.adjacency.toarray())
    np.testing.assert_array_equal(actual.labels, expected.labels)


def without_dropout(monkeypatch):
    for module in ("fedunlearn.models.backbone", "fedunlearn.models.reach"):
        monkeypatch.setattr(f"{module}.kept_bits", lambda shape, *_: -torch.ones(shape).int())
        monkeypatch.setattr(f"{module}.KEPT_GAIN", 1.0)
