"""A graph as a model reads it: normalised once, on its device, and kept between rounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fedunlearn.graphs.graph import Graph, Indices, Part
from fedunlearn.models.matrices import Matrix, Rows, SparseMatrix, as_matrix


@dataclass(frozen=True, eq=False)
class Inputs:
    """The tensors of one graph.

    Attributes:
        features: X, [n, d].
        propagation: Â = D^-1/2 (A + I) D^-1/2, [n, n].
        nodes: the indices of the nodes of each part.
    """

    graph: Graph
    features: Matrix
    propagation: SparseMatrix
    labels: Tensor
    nodes: dict[Part, Tensor]

    @classmethod
    def of(cls, graph: Graph, device: torch.device, features: Matrix | None = None) -> "Inputs":
        return cls(
            graph,
            as_matrix(graph.features, device) if features is None else features,
            SparseMatrix(normalised_adjacency(graph), device, symmetric=True),
            torch.tensor(graph.labels, device=device),
            {part: torch.tensor(graph.nodes(part), device=device) for part in Part},
        )

    @property
    def device(self) -> torch.device:
        return self.labels.device

    @property
    def examples(self) -> int:
        """How many nodes it trains on."""
        return len(self.nodes[Part.TRAIN])

    @cached_property
    def class_weights(self) -> Tensor | None:
        weights = self.graph.class_weights
        return torch.tensor(weights, device=self.device) if weights else None

    def weighted(self, logits: Tensor) -> Tensor:
        """The logits for a world in which each class is as many times as common as its weight.

        A weighted loss on these leaves the model's own probabilities true to the real shares.
        """
        return logits if self.class_weights is None else logits + self.class_weights.log()

    def training_errors(self, logits: Tensor) -> Tensor:
        """The gradient of the training nodes' summed loss at their `logits`."""
        # With the classes in rows, torch's softmax is several times faster for a few of them.
        errors = self.weighted(logits).T.softmax(dim=0).sub_(self._targets)
        if self.class_weights is not None:
            errors *= self.class_weights @ self._targets
        return errors.T.contiguous()

    @cached_property
    def _targets(self) -> Tensor:
        classes = torch.arange(self.graph.classes, device=self.device)
        return (self.labels[self.nodes[Part.TRAIN]] == classes[:, None]).float()

    @cached_property
    def edge_index(self) -> Tensor:
        """Both directions of every edge, without loops, [2, 2m]."""
        ends = np.array(self.graph.adjacency.nonzero(), np.int64)
        return torch.tensor(ends, device=self.device)

    @cached_property
    def neighbour_mean(self) -> Matrix:
        """D^-1 A, [n, n]."""
        mean = self.graph.adjacency.copy()
        degree = np.diff(mean.indptr)
        mean.data /= np.repeat(degree, degree)
        return as_matrix(mean, self.device)

    def subgraph(self, nodes: Indices) -> "Inputs":
        features = Rows(self.features, torch.tensor(nodes, device=self.device))
        return Inputs.of(self.graph.subgraph(nodes), self.device, features)


def normalised_adjacency(graph: Graph) -> sparse.csr_array:
    looped = graph.adjacency + sparse.eye_array(graph.size, dtype=np.float32, format="csr")
    degree = np.diff(looped.indptr)
    looped.data /= np.sqrt(np.repeat(degree, degree).astype(np.float64) * degree[looped.indices])
    return looped
