"""The two attacks, as scores for items that the old model trained on and for held-out ones.

Both groups are chosen by one rule, and queried on one graph. So to a model that never saw the
client, they differ only by chance. Of the items that were trained on, only the `erased` ones count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp

from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part

Scores = NDArray[np.float64]

# Degrees are matched in up to three bands, if that leaves this many nodes of a class in each.
MAX_BANDS, NODES_PER_STRATUM = 3, 15


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's logits for every node, and the nodes' labels in its own numbering of classes."""

    labels: Indices
    in_graph: Scores
    alone: Scores


@dataclass(frozen=True, eq=False)
class Trial:
    """`scores` is [models, items]. Items are compared only within a stratum."""

    trained_on: NDArray[np.bool_]
    strata: Indices
    scores: Scores


def membership(graph: Graph, models: Sequence[Answers], erased: Indices) -> Trial:
    """An item is a labelled node. Its score is the model's confidence in its label."""
    counts = (graph.parts != Part.TRAIN) | np.isin(np.arange(graph.size), erased)
    nodes = np.flatnonzero(_testable(graph, models) & counts)
    labels, degrees = graph.labels[nodes], np.diff(graph.adjacency.indptr)[nodes]
    bands = min(len(nodes) // (NODES_PER_STRATUM * (len(set(labels)) or 1)), MAX_BANDS)
    cuts = np.quantile(degrees, np.arange(1, bands) / bands) if bands > 1 else []
    strata = labels * MAX_BANDS + np.digitize(degrees, cuts, right=True)
    scores = [label_odds(model.in_graph[nodes], model.labels[nodes]) for model in models]
    return Trial(graph.parts[nodes] == Part.TRAIN, strata, np.array(scores))


def links(
    graph: Graph, models: Sequence[Answers], rng: np.random.Generator, erased: sparse.csr_array
) -> Trial:
    """An item is an edge from a labelled node, the anchor, to one that was not trained on.

    Training pulls a neighbour towards the anchor's label. So the score is how much more the
    neighbour, queried without any edge, leans to that label than a stranger of its class does.
    """
    held_out = sparse.diags_array((graph.parts != Part.TRAIN).astype(np.float32))
    anchors, neighbours = (erased + held_out @ graph.adjacency).sorted_indices().nonzero()
    usable = _testable(graph, models)[anchors] & (graph.parts[neighbours] != Part.TRAIN)
    edges = np.array([anchors[usable], neighbours[usable]])
    for end in (1, 0):  # edges that share a node would not be independent evidence
        edges = edges[:, rng.permutation(edges.shape[1])]
        edges = edges[:, np.unique(edges[end], return_index=True)[1]]
    anchors, neighbours = edges
    strangers = neighbours.copy()
    for label in np.unique(graph.labels[neighbours]):
        alike = np.flatnonzero((graph.labels == label) & (graph.parts != Part.TRAIN))
        asked = graph.labels[neighbours] == label
        strangers[asked] = rng.choice(alike, asked.sum())
    scores = [
        label_odds(model.alone[neighbours], model.labels[anchors])
        - label_odds(model.alone[strangers], model.labels[anchors])
        for model in models
    ]
    strata = (graph.labels[anchors] == graph.labels[neighbours]).astype(np.int64)
    return Trial(graph.parts[anchors] == Part.TRAIN, strata, np.array(scores))


def label_odds(logits: Scores, labels: Indices) -> Scores:
    """log(p / (1 - p)) of each row's label, which unlike the loss still tells 0.99 from 0.999."""
    is_label = np.arange(logits.shape[1]) == labels[:, None]
    if logits.shape[1] == 1:
        return np.zeros(len(labels))
    odds: Scores = logits[is_label] - logsumexp(np.where(is_label, -np.inf, logits), axis=1)
    return odds


def _testable(graph: Graph, models: Sequence[Answers]) -> NDArray[np.bool_]:
    """A class that has left with the client is unknown to the newer models."""
    known = np.all([model.labels != UNLABELLED for model in models], axis=0)
    testable: NDArray[np.bool_] = known & (graph.parts != Part.UNUSED)
    return testable
