"""MEGU's highly influenced nodes."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fedunlearn.change import Change
from fedunlearn.graphs.graph import Graph, Indices
from fedunlearn.models.inputs import normalised_adjacency

HOPS = 2
THRESHOLDS = np.arange(1, 11) / 10

# Weakly, so that the erased data does not outlive its request in memory.
_found: WeakKeyDictionary[Change, Indices] = WeakKeyDictionary()


def influenced_nodes(change: Change) -> Indices:
    if change not in _found:
        _found[change] = _select(change)
    return _found[change]


def _select(change: Change) -> Indices:
    """The neighbours whose smoothed features turn most when those of the touched are reversed.

    The threshold on the cosine rises until, having caught some nodes, a step catches no more.
    """
    near = change.before.neighbourhood(change.touched, HOPS)
    cosines, caught = similarities(change.before, change.touched, near), near[:0]
    for threshold in THRESHOLDS:
        now = near[cosines <= threshold]
        if 0 < len(caught) == len(now):
            break
        caught = now
    return np.setdiff1d(caught, change.touched)


def similarities(graph: Graph, reversed_nodes: Indices, nodes: Indices) -> NDArray[np.float64]:
    """cos(Â²X, Â²X′) at `nodes`, where X′ has 1 - x for the reversed ones, and is never formed."""
    propagation, features = normalised_adjacency(graph), graph.features.astype(np.float64)
    reach = propagation[nodes] @ propagation
    old = reach @ features
    # Â²X′ is `rest`, with `shift` added to every column.
    rest = old - 2 * (reach[:, reversed_nodes] @ features[reversed_nodes])
    shift = reach[:, reversed_nodes].sum(axis=1)
    product = old.multiply(rest).sum(axis=1) + shift * old.sum(axis=1)
    new_square = rest.power(2).sum(axis=1) + shift * (2 * rest.sum(axis=1) + shift * old.shape[1])
    lengths = np.sqrt(old.power(2).sum(axis=1) * np.maximum(new_square, 0))
    cosines: NDArray[np.float64] = product / np.maximum(lengths, 1e-12)
    return cosines
