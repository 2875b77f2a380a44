"""An experiment's cast: who the clients are, who leaves, and which graph each one holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fedunlearn.change import Change
from fedunlearn.errors import InputError
from fedunlearn.graphs.backdoor import Backdoor
from fedunlearn.graphs.graph import Graph, Indices
from fedunlearn.graphs.partition import MIN_NODES_PER_CLIENT, PARTITIONS
from fedunlearn.graphs.protocols import PROTOCOLS, Share
from fedunlearn.randomness import Dice
from fedunlearn.settings import Dealing, ExperimentSettings


@dataclass(frozen=True)
class Role:
    """One client in an experiment.

    Attributes:
        graph: what it trains on before the request.
        change: what a request for nodes, edges or features takes from that.
        probes: for each figure, how to make the graph on which it is an accuracy.
        untouched: the nodes that a backdoor has neither added nor relabelled.
    """

    graph: Graph
    change: Change | None
    probes: Mapping[str, Callable[[], Graph]]
    untouched: Indices | None = None


def client_names(settings: Dealing) -> list[str]:
    digits = len(str(settings.clients - 1))
    return [f"client-{index:0{digits}}" for index in range(settings.clients)]


def leaver_names(settings: ExperimentSettings, seed: int) -> list[str]:
    if settings.request != "client":
        return []
    names = client_names(settings)
    return sorted(
        names[i] for i in Dice(seed)("leavers").permutation(len(names))[: settings.leavers]
    )


def owners_of(graph: Graph, settings: Dealing, seed: int) -> Indices:
    too_small = InputError(
        f"{settings.dataset} has {graph.size} nodes, too few for {settings.clients} clients. "
        "Lower the setting 'clients'."
    )
    if graph.size < MIN_NODES_PER_CLIENT * settings.clients:
        raise too_small
    owners = PARTITIONS[settings.partition](graph, settings.clients, Dice(seed)("partition"))
    if len(set(owners.tolist())) < settings.clients:
        raise too_small
    return owners


def deal(graph: Graph, settings: Dealing, seed: int) -> dict[str, Share]:
    """Cut `graph` into the clients' graphs, split and overlapping as the protocol says."""
    owners, protocol = owners_of(graph, settings, seed), PROTOCOLS[settings.protocol]
    shares = protocol.deal(graph, owners, settings.clients, settings.overlap, Dice(seed))
    return dict(zip(client_names(settings), shares, strict=True))


def cast_leavers(graph: Graph, settings: ExperimentSettings, seed: int) -> dict[str, Role]:
    """Those who are to leave plant a backdoor."""
    clean = {name: share.graph for name, share in deal(graph, settings, seed).items()}
    graphs, leavers = dict(clean), leaver_names(settings, seed)
    backdoor = Backdoor.draw(list(clean.values()), settings.trigger_scale, Dice(seed)("backdoor"))
    for name in leavers:
        graphs[name] = backdoor.plant(graphs[name], Dice(seed, name)("victims"))

    def role(own: Graph, as_dealt: Graph) -> Role:
        probes = {"accuracy": lambda: own, "asr": lambda: backdoor.probe(own, settings.scored)}
        untouched = np.flatnonzero(as_dealt.labels == own.labels[: as_dealt.size])
        return Role(own, None, probes, untouched)

    return {name: role(graphs[name], clean[name]) for name in clean}
