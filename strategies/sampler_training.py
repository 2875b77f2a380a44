"""Federated policy-gradient training of the sampler (Algorithm 2)."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from fedunlearn.regen import steps
from fedunlearn.regen.options import RegenOptions
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, scale
from strategies.adding_up import total_of
from strategies.base import RoundStrategy
from strategies.federation import Call, Federation


class SamplerTraining(RoundStrategy):
    """The weights of its rounds are the policy's. The trained `model` is sent along, unchanged.

    Every client takes part, since nobody knows yet who will leave.
    """

    title = "sampler"
    remembers = ()
    adds_up = {"policy": ""}

    def __init__(
        self, federation: Federation, clients: Sequence[str], model: Weights, options: RegenOptions
    ) -> None:
        super().__init__(federation)
        self.clients, self.model, self.options = clients, model, options

    def plan(self, server_round: int, weights: Weights) -> Call:
        order = Parcel(
            {"policy": weights, "model": self.model}, {"options": self.options.as_json()}
        )
        return Call(steps.train_sampler, self.clients, order, server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        return scale(total_of(replies, "policy"), 1 / len(replies))

    def measure(self, replies: Mapping[str, Parcel]) -> dict[str, float]:
        return {"reward": fmean(reply.values["reward"] for reply in replies.values())}
