"""Requests for a random share of a graph's training nodes, their features, or its edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import Graph, Indices, Part, undirected


@dataclass(frozen=True, eq=False)
class Plot:
    """One graph before a request and after. All its graphs number their nodes alike.

    Attributes:
        after: where the nodes that are `gone` still stand, to be left out.
        tested: the graph whose held-out nodes give `f1`; any nodes beyond its size are not in it.
        poisoned: for a poison, the graph whose accuracy on a part is its success rate.
    """

    before: Graph
    after: Graph
    gone: Indices
    tested: Graph | None = None
    poisoned: Callable[[Part], Graph] | None = None


def delete_nodes(graph: Graph, share: float, rng: np.random.Generator) -> Plot:
    return Plot(graph, graph, some_of(graph.nodes(Part.TRAIN), share, rng))


def delete_features(graph: Graph, share: float, rng: np.random.Generator) -> Plot:
    """The nodes lose all their features, and keep their labels and edges."""
    keeps = np.ones(graph.size, np.float32)
    keeps[some_of(graph.nodes(Part.TRAIN), share, rng)] = 0
    features = sparse.csr_array(sparse.diags_array(keeps) @ graph.features).sorted_indices()
    return Plot(graph, replace(graph, features=features), np.zeros(0, np.int64))


def delete_edges(graph: Graph, share: float, rng: np.random.Generator) -> Plot:
    edges = np.array(sparse.triu(graph.adjacency).nonzero())
    kept = np.delete(edges, some_of(np.arange(edges.shape[1]), share, rng), axis=1)
    return Plot(
        graph, replace(graph, adjacency=undirected(kept, graph.size)), np.zeros(0, np.int64)
    )


def some_of(items: Indices, share: float, rng: np.random.Generator) -> Indices:
    """One at least. A larger share has all of a smaller one."""
    return np.sort(rng.permutation(items)[: max(1, round(share * len(items)))])
