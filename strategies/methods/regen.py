"""ReGEnUnlearn, from *Subgraph Federated Unlearning*: ascent at the leavers, then recovery."""

from fedunlearn.privacy import Privacy
from fedunlearn.regen import steps
from fedunlearn.regen.options import RegenOptions
from fedunlearn.weights import Weights
from strategies.history import SHARED, Sampler
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.recovery import Recovery
from strategies.request import Request
from strategies.unlearning import Unlearning


def unlearn(job: Job, request: Request, past: Past, privacy: Privacy | None = None) -> Weights:
    strategy = Unlearning(
        job.federation,
        request,
        rate=job.settings.learning_rate,
        policy=past.kept[Sampler.name][SHARED],
        options=job.settings.options_of("regen", RegenOptions),
        privacy=privacy,
    )
    return strategy.run(past.model, Unlearning.ROUNDS)


def recover(job: Job, request: Request, model: Weights) -> Weights:
    options = job.settings.options_of("regen", RegenOptions)
    rate = job.settings.learning_rate
    recovery = Recovery(job.federation, request, steps=options.recovery_steps, rate=rate)
    return recovery.run(model, options.recovery_rounds)


def regen(job: Job, request: Request, past: Past) -> Outcome:
    return Outcome(recover(job, request, unlearn(job, request, past)))


REGEN = Method(
    run=regen,
    guarantee="approximate",
    asks_leavers=True,
    options=RegenOptions,
    needs=(Sampler,),
    steps=(steps.train_sampler, steps.unlearn),
)
