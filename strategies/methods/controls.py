"""The controls: doing nothing, and recovery rounds with no unlearning before them."""

from strategies.job import Job
from strategies.method import ALL_KINDS, Method, Outcome, Past
from strategies.recovery import recover
from strategies.request import Request


def keep_model(job: Job, request: Request, past: Past) -> Outcome:
    return Outcome(past.model)


def recover_only(job: Job, request: Request, past: Past) -> Outcome:
    """The very rounds that `regen` ends with, random numbers included."""
    return Outcome(recover(job, request, past.model))


NONE = Method(run=keep_model, guarantee=None, serves=ALL_KINDS, self_contained=True)
RECOVERY = Method(run=recover_only, guarantee="approximate", serves=ALL_KINDS)
