"""A graph with labelled nodes, in sparse matrices."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.int64]

UNLABELLED = -1
# A client sends no sum, mean or class total over fewer nodes than this: it would show them.
MIN_BEHIND_A_SUM = 3


class Part(IntEnum):
    """What a node's label is used for."""

    UNUSED = 0
    TRAIN = 1
    VAL = 2
    TEST = 3


@dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph of n nodes with d features.

    Attributes:
        features: [n, d], float32.
        adjacency: [n, n], symmetric ones, without loops.
        labels: [n], from 0 to `classes - 1`, or `UNLABELLED`.
        parts: [n], each node's `Part`.
        classes: how many the whole federation has; a subgraph may lack some.
        class_weights: what a node of each counts for in training, unless all count alike.
    """

    features: sparse.csr_array
    adjacency: sparse.csr_array
    labels: Indices
    parts: Indices
    classes: int
    class_weights: tuple[float, ...] = ()

    @classmethod
    def from_edges(cls, features: sparse.sparray, edges: Indices, labels: Indices) -> "Graph":
        """Build a graph without a split. `edges` is [2, m]; direction and repeats do not count."""
        rows = sparse.csr_array(features, dtype=np.float32)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        parts = np.full(len(labels), Part.UNUSED)
        return cls(rows, undirected(edges, len(labels)), labels, parts, int(labels.max()) + 1)

    @property
    def size(self) -> int:
        return len(self.labels)

    def nodes(self, part: Part) -> Indices:
        return np.flatnonzero(self.parts == part)

    def subgraph(self, nodes: Indices) -> "Graph":
        """Keep `nodes`, in that order, and the edges among them."""
        return replace(
            self,
            features=self.features[nodes],
            adjacency=self.adjacency[nodes][:, nodes],
            labels=self.labels[nodes],
            parts=self.parts[nodes],
        )

    def neighbourhood(self, nodes: Indices, hops: int) -> Indices:
        """Return `nodes` and all within `hops` edges of them, in ascending order."""
        reached = np.zeros(self.size, dtype=bool)
        reached[nodes] = True
        for _ in range(hops):
            reached |= self.adjacency @ reached > 0
        return np.flatnonzero(reached)

    def feature_norm(self) -> float:
        """The root mean square length of a node's features: the scale of the data."""
        return float(np.sqrt(np.square(self.features.data, dtype=np.float64).sum() / self.size))


def undirected(edges: Indices, size: int) -> sparse.csr_array:
    """Turn [2, m] edges into a symmetric matrix of ones, without loops."""
    source, target = edges[:, edges[0] != edges[1]].astype(np.int32)
    ends = (np.concatenate([source, target]), np.concatenate([target, source]))
    adjacency = sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(size, size))
    adjacency.data[:] = 1
    return adjacency
