"""MEGU (Li et al., 2024): the model and a small unlearning module teach each other."""

import math
from collections.abc import Mapping, Sequence

import torch

from fedunlearn.steps import Parcel
from fedunlearn.teaching import steps
from fedunlearn.teaching.options import MeguOptions
from fedunlearn.weights import Weights, add, clipped
from strategies.base import RoundStrategy
from strategies.fedavg import pooled_mean
from strategies.federation import Call
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request


class MutualEvolution(RoundStrategy):
    """Plain SGD at the server, one step a round. Each run has a new module and a new teacher."""

    title = "megu"
    remembers = ("_teacher",)
    adds_up = {"touched": "", "influenced": ""}

    def __init__(self, job: Job, holders: Sequence[str], options: MeguOptions) -> None:
        super().__init__(job.federation)
        self._job, self._holders, self._options = job, holders, options
        self._teacher: Weights = {}

    def plan(self, server_round: int, weights: Weights) -> Call:
        run, step = divmod(server_round - 1, self._options.steps)
        if step == 0:
            self._teacher = steps.without_module(weights)
            weights = self._teacher | self._new_module(run)
        values = {"options": self._options.as_json(), "terms": ["touched", "influenced"]}
        order = Parcel({"model": weights, "teacher": self._teacher}, values)
        return Call(steps.megu_gradients, self._holders, order, server_round)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        options = self._options
        touched, influenced = (pooled_mean(replies, term) for term in call.order.values["terms"])
        gradient = add(influenced, touched, options.kappa)
        gradient = clipped(gradient, options.clip)
        return add(call.order.arrays["model"], gradient, -options.rate)

    def _new_module(self, run: int) -> Weights:
        """Drawn as torch's `Linear` is."""
        classes, rng = self._job.classes, self._job.dice(f"module {run}")
        drawn = torch.tensor(
            rng.uniform(-1, 1, (classes + 1, classes)) / math.sqrt(classes)
        ).float()
        return {f"{steps.MODULE}.weight": drawn[:-1], f"{steps.MODULE}.bias": drawn[-1]}


def megu(job: Job, request: Request, past: Past) -> Outcome:
    options: MeguOptions = job.options
    evolution = MutualEvolution(job, request.holders, options)
    return Outcome(steps.without_module(evolution.run(past.model, options.runs * options.steps)))


MEGU = Method(
    run=megu,
    guarantee="approximate",
    serves=("nodes", "edges", "features"),
    asks_leavers=True,
    options=MeguOptions,
    self_contained=True,
    steps=(steps.megu_gradients,),
)
