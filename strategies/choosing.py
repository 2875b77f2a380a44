"""Rounds that change no weights: choosing among models, and choosing a threshold."""

from collections.abc import Sequence

import torch

from fedunlearn.graphs.graph import Part
from fedunlearn.quality import steps
from fedunlearn.quality.curves import choose_threshold
from fedunlearn.quality.figures import Threshold
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights
from strategies.adding_up import exact_total
from strategies.federation import Call
from strategies.job import Job

# By how many standard errors a model must be ahead in its loss, or else in its errors.
CLEAR_LEAD = torch.tensor([0.7, 2.0])
# With more classes, some are always rare, and chasing one of them would be arbitrary.
FEW_CLASSES = 5
NONE_TO_VALIDATE = (
    "no validation node is of the rarest class, so the stopping point and the threshold are "
    "guesses. Label more of it, or mark some 'val' in a column 'split'."
)


def simplest_of_the_best(job: Job, clients: Sequence[str], models: Sequence[Weights]) -> Weights:
    """`models` begin with the simplest. A later one must validate clearly better to be taken."""
    order = Parcel({str(at): model for at, model in enumerate(models)})
    replies = job.federation.ask(Call(steps.compare_models, clients, order))
    nodes = sum(reply.values["nodes"] for reply in replies.values())
    differences = exact_total(replies, "differences")
    sums, squares = differences["sums"], differences["squares"]
    error = (squares - sums.square() / nodes).clamp(min=0).sqrt()
    best = 0
    for rival in range(1, len(models)):
        if (sums[:, best, rival] > CLEAR_LEAD * error[:, best, rival]).any():
            best = rival
    return models[best]


def threshold_for(job: Job, clients: Sequence[str], model: Weights) -> Threshold | None:
    """For the rarer of two classes, or the rarest of a few if it is rare."""
    weights = job.class_weights
    if not (job.classes == 2 or (weights and job.classes <= FEW_CLASSES)):
        return None
    values = {"part": Part.VAL, "classes": job.classes, "threshold": None}
    replies = job.federation.ask(
        Call(steps.count_scores, clients, Parcel({"model": model}, values))
    )
    histograms = exact_total(replies, "counts")["histograms"].numpy()
    if not (sizes := histograms[:, 1].sum(axis=1)).any():
        return None
    rarest = weights.index(max(weights)) if weights else int(sizes[1] <= sizes[0])
    if not sizes[rarest]:
        job.federation.console.note(f"note: {NONE_TO_VALIDATE}")
    return choose_threshold(histograms, rarest)
