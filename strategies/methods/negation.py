"""NoT (Khalil et al., 2025): negate the first layer, and recover."""

from fedunlearn.catalog import BACKBONES
from fedunlearn.rivals.options import NotOptions
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.recovery import recover
from strategies.request import Request


def first_layer(job: Job) -> list[str]:
    """The weights that read the features: those whose shape follows their number."""
    backbone, rng = BACKBONES.load(job.settings.backbone), job.dice("shapes")
    one, two = (backbone.initial(count, job.settings.hidden, job.classes, rng) for count in (1, 2))
    return [name for name, value in one.items() if value.shape != two[name].shape]


def negate(job: Job, request: Request, past: Past) -> Outcome:
    options: NotOptions = job.options
    negated = past.model | {name: -past.model[name] for name in first_layer(job)}
    return Outcome(recover(job, request, negated, options))


NOT = Method(run=negate, guarantee="approximate", options=NotOptions)
