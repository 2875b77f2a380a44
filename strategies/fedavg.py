"""Federated averaging (McMahan et al., 2017; eq. 4)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from fedunlearn import training_steps
from fedunlearn.settings import Settings
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, scale
from strategies.adding_up import total_of
from strategies.base import RoundStrategy
from strategies.federation import Call, Federation
from strategies.stopping import pool_scores


@dataclass(frozen=True)
class TrainingRound:
    """What the server saw in one round: the model it sent, and each client's model and weight."""

    sent: Weights
    returned: Mapping[str, Weights]
    shares: Mapping[str, float]


def shares_of(replies: Mapping[str, Parcel]) -> dict[str, float]:
    """p_i: each client's share of the training nodes."""
    total = sum(reply.values["examples"] for reply in replies.values())
    return {name: reply.values["examples"] / total for name, reply in replies.items()}


def mean_reply(replies: Mapping[str, Parcel], group: str) -> Weights:
    """Σ p_i x_i."""
    examples = sum(reply.values["examples"] for reply in replies.values())
    return scale(total_of(replies, group, "examples"), 1 / examples)


def pooled_mean(replies: Mapping[str, Parcel], term: str) -> Weights:
    """From each client's sum and count under this name. Without any nodes it is zero."""
    count = sum(reply.values[term] for reply in replies.values())
    return scale(total_of(replies, term), 1 / (count or 1))


class FedAvg(RoundStrategy):
    """Clients train the model; the server averages, weighting by their training nodes.

    Attributes:
        averages: whether the server does nothing but average the clients' models.
        personalises: whether each client ends with a model of its own; see `fedunlearn.personal`.
    """

    title = "training"
    averages, personalises = True, False
    remembers: ClassVar[tuple[str, ...]] = ()
    adds_up = {"model": "examples"}

    def __init__(
        self,
        federation: Federation,
        clients: Sequence[str],
        *,
        steps: int,
        rate: float,
        validate: bool = False,
        watchers: Sequence[Callable[[TrainingRound], None]] = (),
    ) -> None:
        super().__init__(federation)
        self.clients, self.steps, self.rate = clients, steps, rate
        self.validate, self.watchers = validate, watchers

    def configure(self, settings: Settings) -> None:
        """Read any setting that is this trainer's own."""

    def helpers(self) -> list[object]:
        return [*self.watchers]

    def plan(self, server_round: int, weights: Weights) -> Call:
        values = {
            "steps": self.steps,
            "rate": self.rate,
            "validate": self.validate,
            "purpose": self.title,
        }
        order = Parcel({"model": weights}, values)
        return Call(training_steps.train, self.clients, order, server_round)

    def collect(self, call: Call, replies: Iterable[tuple[str, Parcel]]) -> Mapping[str, Parcel]:
        return dict(replies) if self.watchers else super().collect(call, replies)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        for watch in self.watchers:
            returned = {name: reply.arrays["model"] for name, reply in replies.items()}
            watch(TrainingRound(weights, returned, shares_of(replies)))
        return mean_reply(replies, "model")

    def measure(self, replies: Mapping[str, Parcel]) -> dict[str, float]:
        if not self.validate:
            return {}
        return pool_scores(reply.values["validation"] for reply in replies.values())
