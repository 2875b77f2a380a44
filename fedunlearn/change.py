"""Kept and erased: any request as two graphs, which is all that a method sees of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from fedunlearn.graphs.graph import Graph, Indices, undirected
from fedunlearn.models.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Change:
    """One client's graph before and after. All nodes are numbered as in `before`.

    Attributes:
        stays: for each node of `kept`, which one it was.
    """

    before: Graph
    kept: Graph
    stays: Indices
    device: torch.device

    @classmethod
    def of_leaver(cls, graph: Graph, device: torch.device) -> "Change":
        return cls(graph, graph.subgraph(none := np.zeros(0, np.int64)), none, device)

    @cached_property
    def gone(self) -> Indices:
        return np.setdiff1d(np.arange(self.before.size), self.stays)

    @cached_property
    def blanked(self) -> Indices:
        """The nodes that stay, but lose features."""
        rows, _ = (self.before.features[self.stays] != self.kept.features).nonzero()
        return np.unique(self.stays[rows])

    @cached_property
    def cut(self) -> sparse.csr_array:
        """The edges that go, with their nodes or alone, as an adjacency matrix."""
        return self.before.adjacency - self._kept_edges

    @cached_property
    def touched(self) -> Indices:
        """The nodes that go or lose features, and the ends of the edges that go alone."""
        ends, _ = self.cut[self.stays][:, self.stays].nonzero()
        return np.unique(np.concatenate([self.gone, self.blanked, self.stays[ends]]))

    @cached_property
    def old_inputs(self) -> Inputs:
        return Inputs.of(self.before, self.device)

    @cached_property
    def edited_inputs(self) -> Inputs:
        """What is kept and, each on its own, the nodes that go."""
        rows = sparse.vstack([self.kept.features, self.before.features[self.gone]], format="csr")
        features = rows[np.argsort(np.concatenate([self.stays, self.gone]))]
        edited = replace(self.before, features=features, adjacency=self._kept_edges)
        return Inputs.of(edited, self.device)

    @cached_property
    def _kept_edges(self) -> sparse.csr_array:
        return undirected(self.stays[np.array(self.kept.adjacency.nonzero())], self.before.size)
