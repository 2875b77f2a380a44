"""SCRUB (Kurmanji et al., 2023): unlike the old model on erased nodes, and like it elsewhere."""

from collections.abc import Mapping

from fedunlearn.learning import WEIGHT_DECAY
from fedunlearn.steps import Parcel
from fedunlearn.teaching import steps
from fedunlearn.teaching.options import ScrubOptions
from fedunlearn.weights import Weights, add, clipped, scale
from strategies.base import RoundStrategy
from strategies.fedavg import pooled_mean
from strategies.federation import Call, Federation
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request

MOMENTUM = 0.9
# Of the first rate, by the end.
LAST_RATE = 0.2


class Scrub(RoundStrategy):
    """SGD at the server, one step a round. Each of the `ascents` comes before a descent."""

    title = "scrub"
    remembers = ("_velocity",)
    adds_up = {"erased": "", "kept": ""}

    def __init__(
        self, federation: Federation, request: Request, teacher: Weights, options: ScrubOptions
    ) -> None:
        super().__init__(federation)
        self._request, self._teacher, self._options = request, teacher, options
        self._velocity = scale(teacher, 0)

    def plan(self, server_round: int, weights: Weights) -> Call:
        request, options = self._request, self._options
        ascends = server_round % 2 == 1 and server_round < 2 * options.ascents
        values = {"options": options.as_json(), "terms": ["erased" if ascends else "kept"]}
        order = Parcel({"model": weights, "teacher": self._teacher}, values)
        clients = [*request.leavers, *request.holders] if ascends else request.remaining
        leavers = dict.fromkeys(request.leavers, Parcel(values={"leaves": True}))
        return Call(steps.scrub_gradient, clients, order, server_round, leavers)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        options, (term,) = self._options, call.order.values["terms"]
        gradient = scale(pooled_mean(replies, term), -1 if term == "erased" else 1)
        gradient = clipped(gradient, options.clip)
        self._velocity = add(add(gradient, weights, WEIGHT_DECAY), self._velocity, MOMENTUM)
        rate = options.rate * (1 - (1 - LAST_RATE) * (call.round - 1) / options.steps)
        return add(weights, self._velocity, -rate)


def scrub(job: Job, request: Request, past: Past) -> Outcome:
    options: ScrubOptions = job.options
    return Outcome(
        Scrub(job.federation, request, past.model, options).run(past.model, options.steps)
    )


SCRUB = Method(
    run=scrub,
    guarantee="approximate",
    serves=("client", "nodes"),
    asks_leavers=True,
    options=ScrubOptions,
    self_contained=True,
    steps=(steps.scrub_gradient,),
)
