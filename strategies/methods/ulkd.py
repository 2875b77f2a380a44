"""Unlearning with knowledge distillation (Wu, Zhu and Mitra, 2022).

Its source distils on the server's own data. Our server has none, so the remaining clients do it.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from fedunlearn.rivals import steps
from fedunlearn.rivals.options import UlkdOptions
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add
from strategies.base import RoundStrategy
from strategies.fedavg import mean_reply
from strategies.federation import Call, Federation
from strategies.history import UpdateSums
from strategies.job import Job
from strategies.method import Method, Outcome, Past, require_averaging
from strategies.request import Request


class Distillation(RoundStrategy):
    title = "distillation"
    remembers = ()
    adds_up = {"model": "examples"}

    def __init__(
        self, federation: Federation, clients: Sequence[str], teacher: Weights, options: UlkdOptions
    ) -> None:
        super().__init__(federation)
        self.clients, self.teacher, self.options = clients, teacher, options

    def plan(self, server_round: int, weights: Weights) -> Call:
        arrays = {"model": weights, "teacher": self.teacher}
        order = Parcel(arrays, {"options": self.options.as_json()})
        return Call(steps.distil, self.clients, order, server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        return mean_reply(replies, "model")


def ulkd(job: Job, request: Request, past: Past) -> Outcome:
    options: UlkdOptions = job.options
    student = past.model
    for leaver in request.leavers:
        student = add(student, past.kept[UpdateSums.name][leaver], -1)
    distillation = Distillation(job.federation, request.remaining, past.model, options)
    return Outcome(distillation.run(student, options.rounds))


ULKD = Method(
    run=ulkd,
    guarantee="approximate",
    options=UlkdOptions,
    self_contained=True,
    needs=(UpdateSums,),
    steps=(steps.distil,),
    prepare=partial(require_averaging, "ulkd"),
)
