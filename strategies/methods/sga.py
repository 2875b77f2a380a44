"""Stochastic gradient ascent (Wu et al., 2022): on a sample, or held back by Fisher information."""

from functools import partial

from fedunlearn.rivals import steps
from fedunlearn.rivals.options import EwcSgaOptions, SampledSgaOptions
from fedunlearn.sampling import Rule
from fedunlearn.steps import Parcel
from strategies.federation import Call
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.recovery import recover
from strategies.request import Request
from strategies.unlearning import with_updates


def sga(rule: Rule, job: Job, request: Request, past: Past) -> Outcome:
    options: SampledSgaOptions = job.options
    order = Parcel({"model": past.model}, {"options": options.as_json(), "rule": rule})
    replies = job.federation.ask(Call(steps.ascend_sample, request.leavers, order))
    return Outcome(recover(job, request, with_updates(past.model, replies)))


def ewc_sga(job: Job, request: Request, past: Past) -> Outcome:
    options: EwcSgaOptions = job.options
    order = Parcel({"model": past.model}, {"options": options.as_json()})
    replies = job.federation.ask(Call(steps.ascend_elastically, request.leavers, order))
    model = with_updates(past.model, replies)
    return Outcome(recover(job, request, model) if options.recover else model)


_ascent = partial(Method, guarantee="approximate", asks_leavers=True, steps=(steps.ascend_sample,))
SGA_RANDOM = _ascent(run=partial(sga, "random"), options=SampledSgaOptions)
SGA_DEGREE = _ascent(run=partial(sga, "degree"), options=SampledSgaOptions)
EWC_SGA = _ascent(run=ewc_sga, options=EwcSgaOptions, steps=(steps.ascend_elastically,))
