"""The simulated clients of an experiment, as one process holds them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch

from fedunlearn import learning
from fedunlearn.catalog import BACKBONES
from fedunlearn.devices import pick_device
from fedunlearn.graphs.backdoor import Backdoor
from fedunlearn.graphs.datasets import load_dataset
from fedunlearn.graphs.graph import Graph, Indices, Part
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.scenario import build_scenario
from fedunlearn.settings import ExperimentSettings
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import Weights


@dataclass(frozen=True)
class SimulatedHolding:
    inputs: Inputs
    untouched: Indices
    backdoor: Backdoor
    scored: Part

    @property
    def device(self) -> torch.device:
        return self.inputs.device

    def audited(self, schema: str) -> Graph:
        """Poisoned nodes have no held-out match, and an audit is not to lean on the backdoor."""
        return self.inputs.graph.subgraph(self.untouched)

    def noise_key(self, upload: Weights) -> str:
        """No secret, so that an experiment can be repeated."""
        return "noise"

    @cached_property
    def probe(self) -> Inputs:
        return Inputs.of(self.backdoor.probe(self.inputs.graph, self.scored), self.inputs.device)


class Simulation:
    """Every client of the current settings and seed.

    Ray gives a message to whichever process is idle, so each process prepares them all.
    """

    def __init__(self) -> None:
        self._load = lru_cache(maxsize=1)(load_dataset)
        self._cast = lru_cache(maxsize=1)(self._prepare)

    def client(self, settings: str, dice: Dice) -> Client:
        """`settings` is JSON."""
        backbone, holdings = self._cast(settings, dice.seed)
        return Client(holdings[dice.client], backbone, dice)

    def _prepare(self, as_json: str, seed: int) -> tuple[Backbone, dict[str, SimulatedHolding]]:
        settings = ExperimentSettings.model_validate_json(as_json)
        device, scored = pick_device(settings.device), Part[settings.score_on.upper()]
        scenario = build_scenario(self._load(settings.dataset), settings, seed)
        return BACKBONES.load(settings.backbone), {
            name: SimulatedHolding(
                Inputs.of(graph, device), scenario.untouched[name], scenario.backdoor, scored
            )
            for name, graph in scenario.graphs.items()
        }


@Step
def test_with_backdoor(client: Client, order: Parcel) -> Parcel:
    """Score held-out nodes as they are, and with the trigger. No method may use this step."""
    holding = client.holding
    if not isinstance(holding, SimulatedHolding):
        raise TypeError("only an experiment has a backdoor")
    scores = {
        name: learning.score(client.backbone, order.arrays["model"], inputs, holding.scored)
        for name, inputs in (("accuracy", holding.inputs), ("asr", holding.probe))
    }
    return Parcel(values=scores)
