"""A graph that a model can only learn by heart: small, with many features and noisy labels."""

from typing import Any

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import Graph

CLASSES, WORDS, WRONG_LABELS = 4, 1000, 0.4


def memorised(nodes: int, rng: np.random.Generator) -> Graph:
    topics = rng.integers(CLASSES, size=nodes)
    topical = np.arange(WORDS) % (10 * CLASSES) == topics[:, None]
    words = rng.random((nodes, WORDS)) < np.where(topical, 0.05, 0.02)
    source = np.repeat(np.arange(nodes), 2)
    alike = [rng.choice(np.flatnonzero(topics == topics[node])) for node in source]
    target = np.where(rng.random(len(source)) < 0.6, alike, rng.integers(nodes, size=len(source)))
    labels = np.where(rng.random(nodes) < WRONG_LABELS, rng.integers(CLASSES, size=nodes), topics)
    return Graph.from_edges(sparse.csr_array(words * 1.0), np.array([source, target]), labels)


def npz_arrays(graph: Graph) -> dict[str, Any]:
    """The layout in which `experiment` reads a graph."""
    return {"labels": graph.labels} | {
        f"{name}_{part}": np.array(getattr(matrix, part))
        for name, matrix in (("adj", graph.adjacency), ("attr", graph.features))
        for part in ("data", "indices", "indptr", "shape")
    }
