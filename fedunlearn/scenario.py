"""An experiment's cast: who the clients are, who leaves, and which graph each one holds."""

from dataclasses import dataclass

import numpy as np

from fedunlearn.errors import InputError
from fedunlearn.graphs.backdoor import Backdoor
from fedunlearn.graphs.graph import Graph, Indices
from fedunlearn.graphs.partition import MIN_NODES_PER_CLIENT, PARTITIONS
from fedunlearn.graphs.protocols import PROTOCOLS, Share
from fedunlearn.randomness import Dice
from fedunlearn.settings import Dealing, ExperimentSettings


@dataclass(frozen=True)
class Scenario:
    """Each client's graph, poisoned if it is a leaver, and the backdoor that poisoned it.

    `untouched` has the nodes that the poison has neither added nor relabelled.
    """

    graphs: dict[str, Graph]
    untouched: dict[str, Indices]
    backdoor: Backdoor


def client_names(settings: Dealing) -> list[str]:
    digits = len(str(settings.clients - 1))
    return [f"client-{index:0{digits}}" for index in range(settings.clients)]


def leaver_names(settings: ExperimentSettings, seed: int) -> list[str]:
    names = client_names(settings)
    return sorted(
        names[i] for i in Dice(seed)("leavers").permutation(len(names))[: settings.leavers]
    )


def deal(graph: Graph, settings: Dealing, seed: int) -> dict[str, Share]:
    """Cut `graph` into the clients' graphs, split and overlapping as the protocol says."""
    too_small = InputError(
        f"{settings.dataset} has {graph.size} nodes, too few for {settings.clients} clients. "
        "Lower the setting 'clients'."
    )
    if graph.size < MIN_NODES_PER_CLIENT * settings.clients:
        raise too_small
    dice = Dice(seed)
    owners = PARTITIONS[settings.partition](graph, settings.clients, dice("partition"))
    if len(set(owners.tolist())) < settings.clients:
        raise too_small
    protocol = PROTOCOLS[settings.protocol]
    shares = protocol.deal(graph, owners, settings.clients, settings.overlap, dice)
    return dict(zip(client_names(settings), shares, strict=True))


def build_scenario(graph: Graph, settings: ExperimentSettings, seed: int) -> Scenario:
    clean = {name: share.graph for name, share in deal(graph, settings, seed).items()}
    graphs, leavers = dict(clean), leaver_names(settings, seed)
    backdoor = Backdoor.draw(list(clean.values()), settings.trigger_scale, Dice(seed)("backdoor"))
    for name in leavers:
        graphs[name] = backdoor.plant(graphs[name], Dice(seed, name)("victims"))
    untouched = {
        name: np.flatnonzero(own.labels == graphs[name].labels[: own.size])
        for name, own in clean.items()
    }
    return Scenario(graphs, untouched, backdoor)
