"""Ways to give each node of a graph one owner among the clients."""

from collections.abc import Callable, Mapping

import numpy as np

from fedunlearn.graphs.graph import Graph, Indices

Partition = Callable[[Graph, int, np.random.Generator], Indices]

MIN_NODES_PER_CLIENT = 5
CONCENTRATION = 0.3


def metis(graph: Graph, clients: int, rng: np.random.Generator) -> Indices:
    """Cut the graph into parts of equal size with few edges between them."""
    import pymetis

    adjacency = pymetis.CSRAdjacency(graph.adjacency.indptr, graph.adjacency.indices)
    options = pymetis.Options(seed=_library_seed(rng))
    return np.asarray(pymetis.part_graph(clients, adjacency, options=options).vertex_part, np.int64)


def louvain(graph: Graph, clients: int, rng: np.random.Generator) -> Indices:
    """Hand out Louvain's communities, largest first, each to the client that has least."""
    import networkx

    network = networkx.from_scipy_sparse_array(graph.adjacency)
    fair_share = graph.size // clients
    pieces = []
    for community in networkx.community.louvain_communities(network, seed=_library_seed(rng)):
        # One larger than a client's share is cut, or some clients would get nothing.
        nodes = list(networkx.utils.cuthill_mckee_ordering(network.subgraph(community)))
        pieces += [nodes[at : at + fair_share] for at in range(0, len(nodes), fair_share)]

    owners = np.empty(graph.size, np.int64)
    held = np.zeros(clients, np.int64)
    for piece in sorted(pieces, key=lambda nodes: (-len(nodes), min(nodes))):
        owners[piece] = poorest = held.argmin()
        held[poorest] += len(piece)
    return owners


def at_random(graph: Graph, clients: int, rng: np.random.Generator) -> Indices:
    """Deal the nodes out like cards."""
    return rng.permutation(graph.size) % clients


def dirichlet(graph: Graph, clients: int, rng: np.random.Generator) -> Indices:
    """Deal each class out in shares of its own, drawn from a Dirichlet distribution."""
    owners = np.empty(graph.size, np.int64)
    for label in np.unique(graph.labels):
        nodes = np.flatnonzero(graph.labels == label)
        owners[nodes] = rng.choice(clients, len(nodes), p=rng.dirichlet([CONCENTRATION] * clients))
    # The shares alone can leave a client with nothing.
    few = rng.permutation(graph.size)[: MIN_NODES_PER_CLIENT * clients]
    owners[few] = np.arange(len(few)) % clients
    return owners


def _library_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


PARTITIONS: Mapping[str, Partition] = {
    "metis": metis,
    "louvain": louvain,
    "random": at_random,
    "dirichlet": dirichlet,
}
