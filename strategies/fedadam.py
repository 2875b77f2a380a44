"""Adam at the server, on the clients' gradients (Reddi et al., 2021)."""

from collections.abc import Mapping
from dataclasses import replace

from fedunlearn import training_steps
from fedunlearn.adam import BETAS, EPSILON
from fedunlearn.learning import WEIGHT_DECAY
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, scale
from strategies.fedavg import FedAvg, TrainingRound, mean_reply, shares_of
from strategies.federation import Call


class FedAdam(FedAvg):
    """With one local step, this is Adam on the clients' graphs pooled.

    The moments start at zero in every run, and outlive it nowhere: they remember the data.
    """

    averages = False
    remembers = ("_mean", "_square")
    adds_up = {"gradient": "examples"}
    _mean: Weights
    _square: Weights

    def plan(self, server_round: int, weights: Weights) -> Call:
        return replace(super().plan(server_round, weights), step=training_steps.find_gradient)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        gradient = add(mean_reply(replies, "gradient"), weights, WEIGHT_DECAY)
        if call.round == 1:
            self._mean, self._square = scale(weights, 0), scale(weights, 0)
        rates = {}
        for name, value in gradient.items():
            self._mean[name].lerp_(value, 1 - BETAS[0])
            self._square[name].lerp_(value.square(), 1 - BETAS[1])
            size = (self._square[name] / (1 - BETAS[1] ** call.round)).sqrt()
            rates[name] = self.rate / (size + EPSILON)

        def step(direction: Weights) -> Weights:
            return {name: value - rates[name] * direction[name] for name, value in weights.items()}

        for watch in self.watchers:
            # Momentum only delays a gradient, so this is how far it moves the model in the end.
            moved = {name: step(reply.arrays["gradient"]) for name, reply in replies.items()}
            watch(TrainingRound(weights, moved, shares_of(replies)))
        return step(scale(self._mean, 1 / (1 - BETAS[0] ** call.round)))
