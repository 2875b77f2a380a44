"""ReGEnUnlearn with a differentially private upload, and a step by the server to make up for it.

Noise that hides a whole graph drowns the ascent. So the server steps against the leavers' updates
from training, which it has seen already.
"""

from dataclasses import asdict, replace

from fedunlearn.options import Options
from fedunlearn.regen.options import RegenDpOptions
from fedunlearn.regen.privacy import Privacy
from fedunlearn.settings import Settings
from fedunlearn.weights import Weights, add, average, norm, with_norm
from strategies.history import Sampler, UpdateSums
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.methods.regen import REGEN, unlearn
from strategies.recovery import recover
from strategies.request import Request


def calibrate(settings: Settings) -> Privacy:
    clip = settings.options_of("regen-dp", RegenDpOptions).clip
    return Privacy.calibrate(settings.dp_epsilon, settings.dp_delta, clip)


def step_against(model: Weights, updates: list[Weights], length: float) -> Weights:
    """Move `length` against the direction in which these updates, together, have moved it."""
    return add(model, with_norm(average(updates), length), -1)


def regen_dp(job: Job, request: Request, past: Past) -> Outcome:
    options = job.settings.options_of("regen-dp", RegenDpOptions)
    privacy = calibrate(job.settings)
    model = unlearn(job, request, past, privacy=privacy) if options.upload else past.model
    updates = [past.kept[UpdateSums.name][leaver] for leaver in request.leavers]
    model = step_against(model, updates, options.server_step * norm(past.model))
    spent = asdict(privacy) | ({} if options.upload else {"releases": 0})
    return Outcome(recover(job, request, model, options), {"dp": spent})


def regen_eq22(job: Job, request: Request, past: Past) -> Outcome:
    privacy = Privacy.as_printed(job.settings.dp_epsilon, job.settings.dp_delta)
    model = recover(job, request, unlearn(job, request, past, privacy=privacy))
    note = "eq. 22 as printed clips nothing, so it gives no privacy guarantee"
    return Outcome(model, {"noise_std": privacy.noise_std, "note": note})


REGEN_EQ22 = replace(REGEN, run=regen_eq22, guarantee=None, options=Options)
REGEN_DP = Method(
    run=regen_dp,
    guarantee="approximate",
    asks_leavers=True,
    options=RegenDpOptions,
    needs=(Sampler, UpdateSums),
    steps=REGEN.steps,
    prepare=calibrate,
)
