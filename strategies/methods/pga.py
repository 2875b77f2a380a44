"""Projected gradient ascent (Halimi et al., 2022)."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import torch

from fedunlearn.rivals import steps
from fedunlearn.rivals.options import PgaOptions
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, average, norm
from strategies.fedavg import TrainingRound
from strategies.federation import Call
from strategies.history import History, Records
from strategies.job import Job
from strategies.method import Method, Outcome, Past, require_averaging
from strategies.recovery import recover
from strategies.request import Request
from strategies.unlearning import with_updates

RANDOM_MODELS = 10
SHARE = "(share)"


class LastModels(History):
    """Each client's share, and how far its last local model lay from the mean of them all."""

    name = "last-models"
    # The records add up to zero, so those that remain would give a leaver's back.
    needs_averaging, outlives_request = True, False
    remembers = ("_returned", "_shares")

    def __init__(self) -> None:
        self._returned: Records = {}
        self._shares: dict[str, float] = {}

    def watch(self, seen: TrainingRound) -> None:
        self._returned, self._shares = dict(seen.returned), dict(seen.shares)

    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        mean = average(list(self._returned.values()), self._shares.values())
        return {
            client: add(own, mean, -1) | {SHARE: torch.tensor([self._shares[client]])}
            for client, own in self._returned.items()
        }


def mean_of(clients: Sequence[str], past: Past) -> Weights:
    """The weighted mean of these clients' last models."""
    records = [past.kept[LastModels.name][client] for client in clients]
    shares = [float(own[SHARE]) for own in records]
    return add(past.model, average(records, shares)) if sum(shares) else past.model


def radius(job: Job, reference: Weights) -> float:
    """δ, where δ² is a third of the mean squared distance to a fresh model."""
    fresh = (job.initial(f"random {number}") for number in range(RANDOM_MODELS))
    return math.sqrt(fmean(norm(add(reference, own, -1)) ** 2 for own in fresh) / 3)


def pga(job: Job, request: Request, past: Past) -> Outcome:
    options: PgaOptions = job.options
    reference = mean_of(request.remaining, past)
    values = {"options": options.as_json(), "radius": radius(job, reference)}
    last = {leaver: Parcel({"last": mean_of([leaver], past)}) for leaver in request.leavers}
    order = Parcel({"model": reference}, values)
    replies = job.federation.ask(Call(steps.ascend_in_ball, request.leavers, order, personal=last))
    return Outcome(recover(job, request, with_updates(reference, replies)))


PGA = Method(
    run=pga,
    guarantee="approximate",
    asks_leavers=True,
    options=PgaOptions,
    needs=(LastModels,),
    steps=(steps.ascend_in_ball,),
    prepare=partial(require_averaging, "pga"),
)
