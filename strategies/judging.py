"""Rounds that change no weights: choosing among models, and choosing a threshold."""

from collections.abc import Iterable, Sequence

import torch

from fedunlearn.graphs.graph import Part
from fedunlearn.quality import steps
from fedunlearn.quality.curves import Counts, choose_threshold
from fedunlearn.quality.figures import Threshold
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights
from strategies.federation import Call
from strategies.job import Job

# By how many standard errors a model must be ahead in its loss, or else in its errors.
CLEAR_LEAD = torch.tensor([0.7, 2.0])


def simplest_of_the_best(job: Job, clients: Sequence[str], models: Sequence[Weights]) -> Weights:
    """`models` begin with the simplest. A later one must validate clearly better to be taken."""
    order = Parcel({str(at): model for at, model in enumerate(models)})
    replies = job.federation.ask(Call(steps.compare_models, clients, order)).values()
    nodes = sum(reply.values["nodes"] for reply in replies)
    sums, squares = (
        torch.from_numpy(total(replies, "differences", name)) for name in ("sums", "squares")
    )
    error = (squares - sums.square() / nodes).clamp(min=0).sqrt()
    best = 0
    for rival in range(1, len(models)):
        if (sums[:, best, rival] > CLEAR_LEAD * error[:, best, rival]).any():
            best = rival
    return models[best]


def threshold_for(job: Job, clients: Sequence[str], model: Weights) -> Threshold | None:
    if job.classes != 2:
        return None
    order = Parcel({"model": model}, {"part": Part.VAL, "classes": 2, "threshold": None})
    replies = job.federation.ask(Call(steps.count_scores, clients, order))
    return choose_threshold(total(replies.values(), "counts", "histograms"))


def total(replies: Iterable[Parcel], group: str, name: str) -> Counts:
    return torch.stack([reply.arrays[group][name] for reply in replies]).double().sum(0).numpy()
