"""The `demo` graph: generated documents that cite each other, so that a trial needs no download."""

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import Graph, Indices
from fedunlearn.randomness import Dice

NODES, WORDS, CLASSES, COMMUNITIES = 2400, 600, 6, 60
WORDS_PER_NODE, EDGES_PER_NODE = 16, 2
# These three keep accuracy far from both chance and 1.
TYPICAL_LABELS = 0.65  # nodes of their community's main class
TOPICAL_WORDS = 0.25  # words from the vocabulary of the node's class
LIKE_NEIGHBOURS = 0.6  # edges within both community and class
LOCAL_NEIGHBOURS = 0.95  # edges within the community


def demo_graph() -> Graph:
    """Return the same graph every time: a seed changes the split and the clients, not the data."""
    rng = Dice(0)("demo graph")
    community = rng.integers(COMMUNITIES, size=NODES)
    typical = rng.random(NODES) < TYPICAL_LABELS
    labels = np.where(typical, community % CLASSES, rng.integers(CLASSES, size=NODES))

    source = np.repeat(np.arange(NODES), EDGES_PER_NODE)
    reach = rng.random(len(source))
    target = np.select(
        [reach < LIKE_NEIGHBOURS, reach < LOCAL_NEIGHBOURS],
        [_peers(community * CLASSES + labels, source, rng), _peers(community, source, rng)],
        rng.integers(NODES, size=len(source)),
    )
    return Graph.from_edges(_words(labels, rng), np.array([source, target]), labels)


def _peers(group: Indices, nodes: Indices, rng: np.random.Generator) -> Indices:
    """Draw for each of `nodes` a node of the same group."""
    return np.array([rng.choice(np.flatnonzero(group == group[node])) for node in nodes])


def _words(labels: Indices, rng: np.random.Generator) -> sparse.csr_array:
    node = np.repeat(np.arange(NODES), WORDS_PER_NODE)
    vocabulary = WORDS // CLASSES
    topical = labels[node] * vocabulary + rng.integers(vocabulary, size=len(node))
    common = rng.integers(WORDS, size=len(node))
    word = np.where(rng.random(len(node)) < TOPICAL_WORDS, topical, common)
    counts = sparse.csr_array((np.ones(len(node)), (node, word)), shape=(NODES, WORDS))
    return counts.sign()
