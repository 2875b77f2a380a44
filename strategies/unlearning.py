"""Unlearning at the leavers (Algorithm 1)."""

from collections.abc import Mapping
from dataclasses import asdict

from fedunlearn.regen import steps
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.privacy import Privacy
from fedunlearn.sampling import Rule
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, scale
from strategies.adding_up import total_of
from strategies.base import RoundStrategy
from strategies.fedavg import FedAvg
from strategies.federation import Call, Federation
from strategies.request import Request


def with_updates(model: Weights, replies: Mapping[str, Parcel]) -> Weights:
    """Apply the mean of the leavers' updates."""
    return add(model, total_of(replies, "update"), 1 / len(replies))


class Unlearning(RoundStrategy):
    """Two rounds.

    1. The remaining clients take one step. The plain mean of their models is the guide, w*.
    2. Each leaver samples, tunes prompts and ascends. The mean of their updates is applied.

    `sampler` is a policy, or a rule in its place. With `privacy`, each leaver clips and noises its
    update before sending it.
    """

    title = "unlearning"
    remembers = ("_guide",)
    adds_up = {"model": "", "update": ""}
    ROUNDS = 2

    def __init__(
        self,
        federation: Federation,
        request: Request,
        *,
        sampler: Weights | Rule,
        options: RegenOptions,
        privacy: Privacy | None = None,
    ) -> None:
        super().__init__(federation)
        self.leavers = request.leavers
        self._policy, rule = ({}, sampler) if isinstance(sampler, str) else (sampler, None)
        self._values = {
            "options": options.as_json(),
            "rule": rule,
            "privacy": privacy and asdict(privacy),
        }
        self._remaining = FedAvg(federation, request.remaining, steps=1, rate=options.recovery_rate)
        self._guide: Weights = {}

    def plan(self, server_round: int, weights: Weights) -> Call:
        if server_round == 1:
            return self._remaining.plan(server_round, weights)
        arrays = {"model": weights, "guide": self._guide, "policy": self._policy}
        return Call(steps.unlearn, self.leavers, Parcel(arrays, self._values), server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        if call.round == 1:
            self._guide = scale(total_of(replies, "model"), 1 / len(replies))
            return weights
        return with_updates(weights, replies)
