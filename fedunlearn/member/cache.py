"""A member's graph between the messages of one task, each of which has a process of its own."""

from pathlib import Path

import numpy as np
from scipy import sparse

from fedunlearn.files import PRIVATE, partial_of, remove, written_whole
from fedunlearn.graphs.graph import Graph

CACHE = "graph-cache.npz"
_MATRICES, _PIECES = ("features", "adjacency"), ("data", "indices", "indptr")


def load_graph(state: Path, key: str) -> Graph | None:
    """Return the graph, if it is the one that was saved under `key`."""
    try:
        saved = np.load(state / CACHE, allow_pickle=False)
    except FileNotFoundError:
        return None
    with saved:
        if saved["key"] != key:
            return None
        features, adjacency = (
            sparse.csr_array(
                tuple(saved[f"{name} {piece}"] for piece in _PIECES),
                tuple(saved[f"{name} shape"].tolist()),
            )
            for name in _MATRICES
        )
        classes = int(saved["classes"]), tuple(saved["class weights"].tolist())
        return Graph(features, adjacency, saved["labels"], saved["parts"], *classes)


def save_graph(state: Path, key: str, graph: Graph) -> None:
    arrays = {
        f"{name} {piece}": getattr(getattr(graph, name), piece)
        for name in _MATRICES
        for piece in (*_PIECES, "shape")
    }
    arrays |= {"key": key, "labels": graph.labels, "parts": graph.parts, "classes": graph.classes}
    arrays["class weights"] = graph.class_weights
    with written_whole(state / CACHE) as partial:
        partial.touch(PRIVATE)
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)


def purge_graph(state: Path) -> None:
    for path in (state / CACHE, partial_of(state / CACHE)):
        remove(path)
