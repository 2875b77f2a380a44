"""The simulated clients of an experiment, as one process holds them."""

from dataclasses import dataclass
from functools import cached_property

import torch

from fedunlearn import learning
from fedunlearn.graphs.backdoor import Backdoor
from fedunlearn.graphs.datasets import load_dataset
from fedunlearn.graphs.graph import Graph, Indices, Part
from fedunlearn.models.inputs import Inputs
from fedunlearn.scenario import build_scenario
from fedunlearn.settings import ExperimentSettings
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import Weights


@dataclass(frozen=True)
class SimulatedHolding:
    inputs: Inputs
    untouched: Indices
    backdoor: Backdoor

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
        return Inputs.of(self.backdoor.probe(self.inputs.graph), self.inputs.device)


class Simulation:
    """Every client of the current seed.

    Ray gives a message to whichever process is idle, so each process prepares them all.
    """

    def __init__(self, settings: ExperimentSettings, device: torch.device) -> None:
        self._settings, self._device = settings, device
        self._graph = load_dataset(settings.dataset)
        self._seed: int | None = None
        self._holdings: dict[str, SimulatedHolding] = {}

    def holding(self, client: str, seed: int) -> SimulatedHolding:
        if seed != self._seed:
            scenario = build_scenario(self._graph, self._settings, seed)
            self._holdings = {
                name: SimulatedHolding(
                    Inputs.of(graph, self._device), scenario.untouched[name], scenario.backdoor
                )
                for name, graph in scenario.graphs.items()
            }
            self._seed = seed
        return self._holdings[client]


@Step
def test_with_backdoor(client: Client, order: Parcel) -> Parcel:
    """Score the test nodes as they are, and with the trigger. No method may use this step."""
    holding = client.holding
    if not isinstance(holding, SimulatedHolding):
        raise TypeError("only an experiment has a backdoor")
    scores = {
        name: learning.score(client.backbone, order.arrays["model"], inputs, Part.TEST)
        for name, inputs in (("accuracy", holding.inputs), ("asr", holding.probe))
    }
    return Parcel(values=scores)
