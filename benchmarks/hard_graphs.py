"""Generated graphs on which a linear model of smoothed features does badly."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from fedunlearn.graphs.graph import Graph


def interacting(nodes: int, rng: np.random.Generator) -> Graph:
    """The class is whether two of four features have one sign. Edges join nodes that are close."""
    features = rng.normal(size=(nodes, 4))
    nearest = KDTree(features).query(features, k=4)[1]
    edges = np.array([np.repeat(np.arange(nodes), 4), nearest.ravel()])
    labels = (features[:, 0] * features[:, 1] > 0).astype(np.int64)
    return Graph.from_edges(sparse.csr_array(features), edges, labels)


def random_neighbours(nodes: int, rng: np.random.Generator) -> Graph:
    """A node's own eight features show its class, and its neighbours are anyone."""
    labels = rng.integers(4, size=nodes)
    features = 2 * np.eye(4, 8)[labels] + rng.normal(size=(nodes, 8))
    edges = rng.integers(nodes, size=(2, 5 * nodes))
    return Graph.from_edges(sparse.csr_array(features), edges, labels)


def unlike_neighbours(nodes: int, rng: np.random.Generator) -> Graph:
    """Sixteen weak features, and edges that lead from each of five classes to the next."""
    labels = np.arange(nodes) % 5
    features = np.eye(5, 16)[labels] + rng.normal(size=(nodes, 16))
    source = np.repeat(np.arange(nodes), 4)
    target = (source + 1 + 5 * rng.integers(20, size=len(source))) % nodes
    return Graph.from_edges(sparse.csr_array(features), np.array([source, target]), labels)


def mismatched(nodes: int, rng: np.random.Generator) -> Graph:
    """One-hot categories: two whose mismatch is a class, one that marks rings, and 150 branches."""
    first, second = rng.integers(2, size=(2, nodes))
    in_ring = np.arange(nodes) % 3 == 0
    mark = (rng.random(nodes) < np.where(in_ring, 0.75, 0.25)).astype(np.int64)
    flags = [np.eye(2)[category] for category in (first, second, mark)]
    features = np.hstack([*flags, np.eye(150)[rng.integers(150, size=nodes)]])
    source = np.repeat(np.arange(nodes), 3)
    edges = np.array([source, (source + 3 * rng.integers(1, 30, size=len(source))) % nodes])
    return Graph.from_edges(sparse.csr_array(features), edges, np.where(in_ring, 2, first ^ second))


HARD_GRAPHS = {
    draw.__name__: draw for draw in (interacting, mismatched, random_neighbours, unlike_neighbours)
}
