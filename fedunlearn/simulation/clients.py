"""The simulated clients of an experiment, as one process holds them."""

import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch

from fedunlearn import learning
from fedunlearn.catalog import BACKBONES
from fedunlearn.change import Change
from fedunlearn.devices import pick_device
from fedunlearn.graphs.datasets import load_dataset
from fedunlearn.graphs.graph import Graph, Part
from fedunlearn.memory import Shelf, prepared_size
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation.part_scenario import cast_parts
from fedunlearn.simulation.scenario import Role, cast_leavers
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import Weights


@dataclass(frozen=True)
class SimulatedHolding:
    inputs: Inputs
    role: Role
    scored: Part

    @property
    def device(self) -> torch.device:
        return self.inputs.device

    @property
    def change(self) -> Change:
        if self.role.change is None:
            raise TypeError("the request is for whole clients")
        return self.role.change

    def audited(self, schema: str, *, erased: bool) -> Change:
        """A backdoor's nodes have no held-out match, and an audit is not to lean on them."""
        graph, untouched = self.inputs.graph, self.role.untouched
        graph = graph if untouched is None else graph.subgraph(untouched)
        return self.change if erased else Change.of_leaver(graph, self.device)

    def noise_key(self, upload: Weights) -> str:
        """No secret, so that an experiment can be repeated."""
        return "noise"

    @cached_property
    def probes(self) -> dict[str, Inputs]:
        graphs = {figure: build() for figure, build in self.role.probes.items()}
        return {
            figure: self.inputs if graph is self.inputs.graph else Inputs.of(graph, self.device)
            for figure, graph in graphs.items()
        }


class Cast:
    """The clients of one setting and seed. Those that the shelf has room for stay prepared."""

    def __init__(self, graph: Graph, settings: ExperimentSettings, seed: int, shelf: Shelf) -> None:
        self.backbone: Backbone = BACKBONES.load(settings.backbone)
        self._device, self._scored = pick_device(settings.device), settings.scored
        if settings.request == "client":
            self._roles = cast_leavers(graph, settings, seed)
        else:
            self._roles = cast_parts(graph, settings, seed, self._device)
        self._kept: dict[tuple[str, bool], SimulatedHolding] = {}
        for name, role in self._roles.items():
            for erased in {False, role.change is not None}:
                if shelf.keeps((name, erased), prepared_size(role.graph), self._device):
                    self._kept[name, erased] = self.holding(name, erased=erased)

    def holding(self, name: str, *, erased: bool) -> SimulatedHolding:
        role = self._roles[name]
        change = role.change if erased else None
        return self._kept.get((name, change is not None)) or SimulatedHolding(
            Inputs.of(change.kept if change else role.graph, self._device), role, self._scored
        )


class Simulation:
    """Ray gives a message to whichever process is idle, so each process prepares all clients."""

    def __init__(self, processes: int) -> None:
        self._processes, self._lock = processes, threading.Lock()
        self._load = lru_cache(maxsize=1)(load_dataset)
        self._cast = lru_cache(maxsize=1)(self._prepare)

    def client(self, settings: str, dice: Dice, *, erased: bool) -> Client:
        """`settings` is JSON."""
        with self._lock:
            cast = self._cast(settings, dice.seed)
        return Client(cast.holding(dice.client, erased=erased), cast.backbone, dice)

    def _prepare(self, as_json: str, seed: int) -> Cast:
        self._cast.cache_clear()
        settings = ExperimentSettings.model_validate_json(as_json)
        return Cast(self._load(settings.dataset), settings, seed, Shelf(self._processes))


# No method may use these two steps.


@Step
def score_probes(client: Client, order: Parcel) -> Parcel:
    """Each of an experiment's figures is the accuracy on a graph that is made for it."""
    holding, model = _simulated(client), order.arrays["model"]
    scores = {
        figure: learning.score(client.backbone, model, inputs, holding.scored)
        for figure, inputs in holding.probes.items()
    }
    return Parcel(values=scores)


@Step
def count_touched(client: Client, order: Parcel) -> Parcel:
    return Parcel(values={"touched": len(_simulated(client).change.touched)})


def _simulated(client: Client) -> SimulatedHolding:
    if not isinstance(client.holding, SimulatedHolding):
        raise TypeError("this client is in no experiment")
    return client.holding
