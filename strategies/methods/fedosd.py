"""FedOSD (Pan et al., 2025): unlearning along the direction that harms no remaining client."""

from abc import abstractmethod
from collections.abc import Mapping

from fedunlearn import training_steps
from fedunlearn.regen.options import RegenOptions
from fedunlearn.rivals import steps
from fedunlearn.rivals.ascent import rate_for
from fedunlearn.rivals.options import FedOsdOptions
from fedunlearn.rivals.orthogonal import orthogonal_to
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, average
from strategies.base import RoundStrategy
from strategies.fedavg import shares_of
from strategies.federation import Call, Federation
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request


class Descent(RoundStrategy):
    """Plain descent, at the rate that makes the first step the share `step` of the model."""

    def __init__(self, federation: Federation, request: Request, step: float) -> None:
        super().__init__(federation)
        self.request, self._step, self._rate = request, step, 0.0

    @abstractmethod
    def direction(self, weights: Weights, replies: Mapping[str, Parcel]) -> Weights: ...

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        direction = self.direction(weights, replies)
        if call.round == 1:
            self._rate = rate_for(self._step, weights, direction)
        return add(weights, direction, -self._rate)


class OrthogonalDescent(Descent):
    title = "unlearning"
    remembers = ("_rate",)

    def plan(self, server_round: int, weights: Weights) -> Call:
        leavers = dict.fromkeys(self.request.leavers, Parcel(values={"leaves": True}))
        everyone, order = [*leavers, *self.request.remaining], Parcel({"model": weights})
        return Call(steps.find_opposed_gradient, everyone, order, server_round, leavers)

    def direction(self, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        leavers, remaining = (
            [replies[client].arrays["gradient"] for client in clients]
            for clients in (self.request.leavers, self.request.remaining)
        )
        return orthogonal_to(average(leavers), remaining)


class ProjectedRecovery(Descent):
    """No gradient may point back to the `old` model, nor away from it."""

    title = "recovery"
    remembers = ("_rate",)

    def __init__(
        self, federation: Federation, request: Request, step: float, old: Weights, steps: int
    ) -> None:
        super().__init__(federation, request, step)
        self._old, self._steps = old, steps

    def plan(self, server_round: int, weights: Weights) -> Call:
        order = Parcel({"model": weights}, {"steps": self._steps, "purpose": self.title})
        return Call(training_steps.find_gradient, self.request.remaining, order, server_round)

    def direction(self, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        away = add(weights, self._old, -1)
        turned = [orthogonal_to(reply.arrays["gradient"], [away]) for reply in replies.values()]
        return average(turned, shares_of(replies).values())


def fedosd(job: Job, request: Request, past: Past) -> Outcome:
    options: FedOsdOptions = job.options
    schedule = job.settings.options_of("regen", RegenOptions)
    model = OrthogonalDescent(job.federation, request, options.step).run(past.model, options.rounds)
    recovery = ProjectedRecovery(
        job.federation, request, options.recovery_step, past.model, schedule.recovery_steps
    )
    return Outcome(recovery.run(model, schedule.recovery_rounds))


FEDOSD = Method(
    run=fedosd,
    guarantee="approximate",
    asks_leavers=True,
    options=FedOsdOptions,
    steps=(steps.find_opposed_gradient,),
)
