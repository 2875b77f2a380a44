"""The simulated clients of an experiment, as one process holds them."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import torch

from fedunlearn import learning
from fedunlearn.catalog import BACKBONES
from fedunlearn.change import Change
from fedunlearn.devices import pick_device
from fedunlearn.graphs.datasets import load_dataset
from fedunlearn.graphs.graph import Part
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.part_scenario import cast_parts
from fedunlearn.randomness import Dice
from fedunlearn.scenario import Role, cast_leavers
from fedunlearn.settings import ExperimentSettings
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


# Before the request, and after it.
Holdings = dict[str, tuple[SimulatedHolding, SimulatedHolding]]


class Simulation:
    """Every client of the current settings and seed.

    Ray gives a message to whichever process is idle, so each process prepares them all.
    """

    def __init__(self) -> None:
        self._load = lru_cache(maxsize=1)(load_dataset)
        self._cast = lru_cache(maxsize=1)(self._prepare)

    def client(self, settings: str, dice: Dice, *, erased: bool) -> Client:
        """`settings` is JSON."""
        backbone, holdings = self._cast(settings, dice.seed)
        return Client(holdings[dice.client][erased], backbone, dice)

    def _prepare(self, as_json: str, seed: int) -> tuple[Backbone, Holdings]:
        settings = ExperimentSettings.model_validate_json(as_json)
        graph, device = self._load(settings.dataset), pick_device(settings.device)
        if settings.request == "client":
            roles = cast_leavers(graph, settings, seed)
        else:
            roles = cast_parts(graph, settings, seed, device)
        holdings = {}
        for name, role in roles.items():
            before = SimulatedHolding(Inputs.of(role.graph, device), role, settings.scored)
            after = role.change and replace(before, inputs=Inputs.of(role.change.kept, device))
            holdings[name] = before, after or before
        return BACKBONES.load(settings.backbone), holdings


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
