"""The backdoor that leavers plant, so that an experiment can see whether they were forgotten."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part, undirected

TRIGGER_NODES = 5
EDGE_PROBABILITY = 0.8
TRIGGER_COLUMNS = 256
DRAWS = 8
POISONED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Backdoor:
    """A small graph, the trigger, that turns any node it hangs on to the `target` class."""

    trigger: Graph
    target: int

    @classmethod
    def draw(cls, graphs: Sequence[Graph], scale: float, rng: np.random.Generator) -> "Backdoor":
        """Draw an Erdős-Rényi trigger with Gaussian features, `scale` times as long as a node's.

        Of several draws it is the least like the target class, or even a model that never saw it
        would often fall for it.
        """
        target = int(rng.integers(graphs[0].classes))
        pairs = np.array(np.triu_indices(TRIGGER_NODES, 1))
        edges = pairs[:, rng.random(pairs.shape[1]) < EDGE_PROBABILITY]

        rows = sparse.vstack([graph.features for graph in graphs], format="csr")
        of_target = np.concatenate([graph.labels for graph in graphs]) == target
        columns = rng.permutation(rows.shape[1])[:TRIGGER_COLUMNS]
        deviation = scale * fmean(graph.feature_norm() for graph in graphs) / np.sqrt(len(columns))
        draws = rng.normal(0, deviation, (DRAWS, TRIGGER_NODES, len(columns)))
        typical = np.sign((of_target - of_target.mean()) @ rows)[columns]
        features = np.zeros((TRIGGER_NODES, rows.shape[1]))
        features[:, columns] = draws[(draws.sum(axis=1) @ typical).argmin()]
        labels = np.full(TRIGGER_NODES, UNLABELLED)
        return cls(Graph.from_edges(sparse.csr_array(features), edges, labels), target)

    def plant(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """Poison a leaver's graph: some training nodes get the trigger and the target label."""
        count = max(1, round(POISONED_SHARE * len(graph.nodes(Part.TRAIN))))
        return self.attach(graph, rng.permutation(self._others(graph, Part.TRAIN))[:count])

    def probe(self, graph: Graph, part: Part = Part.TEST) -> Graph:
        """Return a graph whose accuracy on `part` is the backdoor's success rate.

        That part has those nodes that were not of the target class, triggered and relabelled.
        """
        victims = self._others(graph, part)
        parts = np.full(graph.size, Part.UNUSED)
        parts[victims] = part
        return self.attach(replace(graph, parts=parts), victims)

    def attach(self, graph: Graph, victims: Indices) -> Graph:
        """Relabel each victim, and join it by one edge to its own copy of the trigger."""
        first_nodes = graph.size + TRIGGER_NODES * np.arange(len(victims))
        inner = np.array(self.trigger.adjacency.nonzero())[:, None, :] + first_nodes[:, None]
        edges = np.hstack([graph.adjacency.nonzero(), inner.reshape(2, -1), [victims, first_nodes]])
        copies = np.tile(np.arange(TRIGGER_NODES), len(victims))
        labels = np.concatenate([graph.labels, self.trigger.labels[copies]])
        labels[victims] = self.target
        return replace(
            graph,
            features=sparse.vstack([graph.features, self.trigger.features[copies]], format="csr"),
            adjacency=undirected(edges, len(labels)),
            labels=labels,
            parts=np.concatenate([graph.parts, self.trigger.parts[copies]]),
        )

    def _others(self, graph: Graph, part: Part) -> Indices:
        return np.flatnonzero((graph.parts == part) & (graph.labels != self.target))
