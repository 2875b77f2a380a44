"""Training again from the start, without the leavers."""

from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request
from strategies.training import train


def retrain(job: Job, request: Request, past: Past) -> Outcome:
    return Outcome(train(job, request.remaining))


def retrain_early(job: Job, request: Request, past: Past) -> Outcome:
    """As `retrain`, but only while the remaining clients' validation improves."""
    return Outcome(job.train(request.remaining, stop_early=True))


RETRAIN = Method(run=retrain, guarantee="exact", self_contained=True)
RETRAIN_EARLY = Method(run=retrain_early, guarantee="exact", self_contained=True)
