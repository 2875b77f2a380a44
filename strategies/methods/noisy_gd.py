"""Noisy gradient descent on the remaining data (Chourasia and Shah, 2023).

Its guarantee needs the first training to be noisy too. Ours is not, so this certifies nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fedunlearn.rivals import steps
from fedunlearn.rivals.options import NoisyGdOptions
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, gaussian_like
from strategies.base import RoundStrategy
from strategies.fedavg import mean_reply
from strategies.federation import Call
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request


class NoisyDescent(RoundStrategy):
    """w ← w - η(g + λw) + √(2η) σ ξ, where g is the mean of the nodes' clipped gradients."""

    title = "noisy descent"
    remembers = ()
    adds_up = {"gradient": "examples"}

    def __init__(self, job: Job, clients: Sequence[str], options: NoisyGdOptions) -> None:
        super().__init__(job.federation)
        self.clients, self.options, self._dice = clients, options, job.dice

    def plan(self, server_round: int, weights: Weights) -> Call:
        order = Parcel({"model": weights}, {"clip": self.options.clip})
        return Call(steps.find_clipped_gradient, self.clients, order, server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        options, rng = self.options, replace(self._dice, round=call.round)(self.title)
        gradient = add(mean_reply(replies, "gradient"), weights, options.decay)
        noise = gaussian_like(weights, math.sqrt(2 * options.rate) * options.noise, rng)
        return add(add(weights, gradient, -options.rate), noise)


def noisy_gd(job: Job, request: Request, past: Past) -> Outcome:
    options: NoisyGdOptions = job.options
    return Outcome(NoisyDescent(job, request.remaining, options).run(past.model, options.rounds))


NOISY_GD = Method(
    run=noisy_gd,
    guarantee="approximate",
    options=NoisyGdOptions,
    self_contained=True,
    steps=(steps.find_clipped_gradient,),
)
