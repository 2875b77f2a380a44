"""ReGEnUnlearn, from *Subgraph Federated Unlearning*: ascent at the leavers, then recovery.

Its variants have no options of their own. They follow `regen`'s, but for the part they change.
"""

from dataclasses import replace
from functools import partial

from fedunlearn.options import Options
from fedunlearn.regen import steps
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.privacy import Privacy
from fedunlearn.sampling import Rule
from fedunlearn.weights import Weights
from strategies.history import SHARED, Sampler
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.recovery import recover
from strategies.request import Request
from strategies.unlearning import Unlearning


def unlearn(
    job: Job,
    request: Request,
    past: Past,
    *,
    rule: Rule | None = None,
    prompts: bool = True,
    privacy: Privacy | None = None,
) -> Weights:
    options = job.settings.options_of("regen", RegenOptions)
    strategy = Unlearning(
        job.federation,
        request,
        sampler=rule or past.kept[Sampler.name][SHARED],
        options=options if prompts else options.model_copy(update={"prompt_epochs": 0}),
        privacy=privacy,
    )
    return strategy.run(past.model, Unlearning.ROUNDS)


def regen(
    job: Job, request: Request, past: Past, *, rule: Rule | None = None, prompts: bool = True
) -> Outcome:
    return Outcome(recover(job, request, unlearn(job, request, past, rule=rule, prompts=prompts)))


REGEN = Method(
    run=regen,
    guarantee="approximate",
    asks_leavers=True,
    options=RegenOptions,
    needs=(Sampler,),
    steps=(steps.train_sampler, steps.unlearn),
)
REGEN_DEGREE = replace(REGEN, run=partial(regen, rule="degree"), options=Options, needs=())
REGEN_NO_POLICY = replace(REGEN, run=partial(regen, rule="random"), options=Options, needs=())
REGEN_NO_PROMPT = replace(REGEN, run=partial(regen, prompts=False), options=Options)
