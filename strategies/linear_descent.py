"""Logistic regression by L-BFGS, one gradient a round, preconditioned by the ridge's sketch."""

from collections.abc import Mapping, Sequence

from fedunlearn.models.linear import Mix
from fedunlearn.rebuild import steps
from fedunlearn.rebuild.lbfgs import Lbfgs
from fedunlearn.rebuild.ridge import Ridge
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights
from strategies.adding_up import total_of
from strategies.base import RoundStrategy
from strategies.federation import Call, Federation
from strategies.stopping import pool_scores

# Logits are larger than ridge's scores, so the same shrinking takes a smaller penalty.
PENALTY_SHARE = 1 / 30


class LinearDescent(RoundStrategy):
    """`fit` is the best accuracy on the training nodes so far."""

    title = "refining"
    remembers = ("fit",)
    adds_up = {"gradient": ""}
    fit = 0.0

    def __init__(
        self, federation: Federation, clients: Sequence[str], mixes: Sequence[Mix], ridge: Ridge
    ) -> None:
        super().__init__(federation)
        self.clients, self.mixes = clients, mixes
        self._penalty, self._optimiser = PENALTY_SHARE * ridge.penalty, Lbfgs(ridge.solve)

    def helpers(self) -> list[object]:
        return [self._optimiser]

    def plan(self, server_round: int, weights: Weights) -> Call:
        order = Parcel({"model": weights}, {"mixes": self.mixes})
        return Call(steps.find_linear_gradient, self.clients, order, server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        linear = weights["linear"]
        nodes = sum(reply.values["examples"] for reply in replies.values())
        self.fit = max(self.fit, sum(reply.values["correct"] for reply in replies.values()) / nodes)
        value = self._penalty / 2 * float(linear[:-1].square().sum())
        gradient = self._penalty * linear
        gradient[-1] = 0  # the bias is free
        value += sum(reply.values["loss"] for reply in replies.values()) / nodes
        gradient += total_of(replies, "gradient")["linear"] / nodes
        return {"linear": self._optimiser.step(linear, value, gradient)}

    def measure(self, replies: Mapping[str, Parcel]) -> dict[str, float]:
        return pool_scores(reply.values["validation"] for reply in replies.values())
