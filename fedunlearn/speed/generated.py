"""Generated clients of any size. Classes show weakly in the features, and in most edges."""

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import Graph, Indices, Part, undirected

CLASSES, LIKE_NEIGHBOURS = 8, 0.6


def draw_client(
    nodes: int, edges: int, features: int, rng: np.random.Generator
) -> tuple[np.ndarray, Indices, Indices]:
    """Return its features, [nodes, features]; its edges, [2, edges]; and its labels."""
    labels, centres = np.arange(nodes) % CLASSES, np.random.default_rng(0)
    x = rng.standard_normal((nodes, features), np.float32)
    x += centres.normal(0, features**-0.5, (CLASSES, features)).astype(np.float32)[labels]
    source, anyone = rng.integers(nodes, size=(2, edges))
    alike = (anyone - anyone % CLASSES + labels[source]) % nodes
    return (
        x,
        np.array([source, np.where(rng.random(edges) < LIKE_NEIGHBOURS, alike, anyone)]),
        labels,
    )


def as_graph(x: np.ndarray, edges: Indices, labels: Indices, rng: np.random.Generator) -> Graph:
    parts = Part.TRAIN + rng.choice(3, len(labels), p=[0.6, 0.2, 0.2])
    return Graph(sparse.csr_array(x), undirected(edges, len(labels)), labels, parts, CLASSES)
