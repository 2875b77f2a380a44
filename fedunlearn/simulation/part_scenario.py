"""An experiment whose request is for a part of the graph, at every client that holds any of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from fedunlearn.change import Change
from fedunlearn.errors import InputError
from fedunlearn.graphs import deletion, sanity
from fedunlearn.graphs.deletion import Plot
from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part
from fedunlearn.graphs.poison import FORMS, Poison
from fedunlearn.graphs.protocols import lend_to_neighbours
from fedunlearn.randomness import Dice
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation.scenario import Role, client_names, owners_of

_DELETIONS = {
    "nodes": deletion.delete_nodes,
    "edges": deletion.delete_edges,
    "features": deletion.delete_features,
}


def cast_parts(
    graph: Graph, settings: ExperimentSettings, seed: int, device: torch.device
) -> dict[str, Role]:
    dice = Dice(seed)
    plot = _plot(sanity.prepare(graph, settings.protocol, dice("split")), settings, dice)
    owners = owners_of(plot.before, settings, seed)
    holdings = lend_to_neighbours(
        plot.before, owners, settings.clients, settings.overlap, dice("overlap")
    )
    poisoned = plot.poisoned and plot.poisoned(settings.scored)
    return {
        name: _role(plot, poisoned, nodes, settings, device)
        for name, nodes in zip(client_names(settings), holdings, strict=True)
    }


def _plot(graph: Graph, settings: ExperimentSettings, dice: Dice) -> Plot:
    if graph.adjacency.nnz == 0 and settings.request in ("edges", "injection"):
        raise InputError(f"{settings.dataset} has no edges, which request={settings.request} needs")
    if settings.request in _DELETIONS:
        return _DELETIONS[settings.request](graph, settings.erased_share, dice("request"))
    if (target := settings.target_class) >= graph.classes:
        raise InputError(f"setting 'target-class' must be below {graph.classes}, the classes")
    target = target if target >= 0 else int(dice("target").integers(graph.classes))
    poison = Poison(settings.poison_nodes, target, settings.found_share)
    if settings.request == "injection":
        return poison.inject(graph, settings.trigger_size, FORMS[settings.poison], dice("poison"))
    return poison.spread(graph, settings.victims, settings.scored, dice("poison"))


def _role(
    plot: Plot,
    poisoned: Graph | None,
    nodes: Indices,
    settings: ExperimentSettings,
    device: torch.device,
) -> Role:
    stays = np.flatnonzero(~np.isin(nodes, plot.gone))
    change = Change(plot.before.subgraph(nodes), plot.after.subgraph(nodes[stays]), stays, device)

    def own_part(whole: Graph) -> Graph:
        return whole.subgraph(nodes[nodes < whole.size])

    unedited = change.before if settings.protocol == "paper" else change.kept
    probes: dict[str, Callable[[], Graph]] = {
        "f1": partial(own_part, plot.tested) if plot.tested else lambda: unedited,
        "f1_forget": partial(_scoring_the_touched, change, settings.scored),
    }
    if poisoned:
        probes["psr"] = partial(own_part, poisoned)
    return Role(change.before, change, probes)


def _scoring_the_touched(change: Change, scored: Part) -> Graph:
    graph, parts = change.before, np.full(change.before.size, Part.UNUSED)
    parts[change.touched[graph.labels[change.touched] != UNLABELLED]] = scored
    return replace(graph, parts=parts)
