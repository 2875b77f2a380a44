"""How clients come to share nodes, and which nodes they train, validate and test on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part
from fedunlearn.randomness import Dice


class Share(NamedTuple):
    """A client's graph, and where its nodes stand in the whole one."""

    nodes: Indices
    graph: Graph


@dataclass(frozen=True)
class Protocol:
    """A way to deal a graph out, and the settings that go with it unless the user gives others.

    `deal(graph, owners, clients, overlap, dice)` returns each client's share.
    """

    deal: Callable[[Graph, Indices, int, float, Dice], list[Share]]
    defaults: Mapping[str, int | str]


def deal_clean(
    graph: Graph, owners: Indices, clients: int, overlap: float, dice: Dice
) -> list[Share]:
    """One 60/20/20 split for all, so no client tests on a node that another trains on."""
    graph = with_split(graph, (0.6, 0.2, 0.2), dice("split"))
    holdings = lend_to_neighbours(graph, owners, clients, overlap, dice("overlap"))
    return [Share(nodes, graph.subgraph(nodes)) for nodes in holdings]


def deal_paper(
    graph: Graph, owners: Indices, clients: int, overlap: float, dice: Dice
) -> list[Share]:
    """A 40/10/20 split for each client, so one's test nodes are another's training nodes."""
    graph = with_unit_rows(graph)
    holdings = share_with_all(owners, clients, overlap, dice("overlap"))
    return [
        Share(nodes, with_split(graph.subgraph(nodes), (0.4, 0.1, 0.2), dice(f"split {client}")))
        for client, nodes in enumerate(holdings)
    ]


def lend_to_neighbours(
    graph: Graph, owners: Indices, clients: int, overlap: float, rng: np.random.Generator
) -> list[Indices]:
    """Seat the clients in a ring; each also gives the next those of its nodes nearest to it."""
    owned = [np.flatnonzero(owners == client) for client in range(clients)]
    # Who lends and borrows x of its m nodes shares 2x of m + x. That is to equal `overlap`.
    lent_share = overlap / (2 - overlap)
    holdings = list(owned)
    ring = rng.permutation(clients)
    for lender, borrower in zip(ring, np.roll(ring, -1), strict=True):
        candidates = rng.permutation(owned[lender])
        nearness = _nearness(graph, owners == borrower)[candidates]
        ranked = candidates[np.argsort(-nearness, kind="stable")]
        holdings[borrower] = np.union1d(owned[borrower], ranked[: round(lent_share * len(ranked))])
    return holdings


def _nearness(graph: Graph, inside: np.ndarray, steps: int = 4) -> np.ndarray:
    """How much of a short random walk from each node is spent `inside`."""
    degree = np.maximum(graph.adjacency.sum(axis=1), 1)
    arrived, total = inside.astype(np.float64), np.zeros(graph.size)
    for _ in range(steps):
        arrived = graph.adjacency @ arrived / degree
        total += arrived
    return total


def share_with_all(
    owners: Indices, clients: int, overlap: float, rng: np.random.Generator
) -> list[Indices]:
    """Give a random share `overlap` of all nodes to every client."""
    shared = rng.permutation(len(owners)) < round(overlap * len(owners))
    return [np.flatnonzero(shared | (owners == client)) for client in range(clients)]


def with_split(graph: Graph, shares: tuple[float, float, float], rng: np.random.Generator) -> Graph:
    """Draw training, validation and test nodes from the labelled ones, in these shares."""
    labelled = rng.permutation(np.flatnonzero(graph.labels != UNLABELLED))
    ends = np.round(np.cumsum(shares) * len(labelled)).astype(int)
    parts = np.full(graph.size, Part.UNUSED)
    groups = np.split(labelled, ends)
    for part, nodes in zip((Part.TRAIN, Part.VAL, Part.TEST, Part.UNUSED), groups, strict=True):
        parts[nodes] = part
    return replace(graph, parts=parts)


def with_unit_rows(graph: Graph) -> Graph:
    """Scale each node's features so that their absolute values add up to 1."""
    totals = abs(graph.features).sum(axis=1)
    scaling = sparse.diags_array(1 / np.where(totals > 0, totals, 1))
    return replace(graph, features=sparse.csr_array(scaling @ graph.features, dtype=np.float32))


PROTOCOLS: Mapping[str, Protocol] = {
    "clean": Protocol(
        deal_clean, {"partition": "metis", "hidden": 64, "rounds": 50, "local-steps": 3}
    ),
    "paper": Protocol(
        deal_paper, {"partition": "random", "hidden": 32, "rounds": 200, "local-steps": 1}
    ),
}
