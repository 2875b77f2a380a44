"""A new model from the remaining clients in a few rounds. It never looks at the old one."""

from fedunlearn.rebuild import steps
from fedunlearn.rebuild.options import RebuildOptions
from strategies.choosing import simplest_of_the_best
from strategies.fedadam import FedAdam
from strategies.job import MAX_ROUNDS, Job
from strategies.linear_fit import LinearFit, linear_backbone
from strategies.method import Method, Outcome, Past
from strategies.request import Request

GOOD_FIT = 0.8


def rebuild(job: Job, request: Request, past: Past) -> Outcome:
    clients, options = request.remaining, job.settings.options_of("rebuild", RebuildOptions)
    linear = LinearFit(job, clients)
    mixed = linear.mixed()
    # Categories and measured quantities interact, and so do a node and neighbours unlike it.
    is_enough = linear.reads_like_words and linear.training_accuracy >= GOOD_FIT
    if not (options.go_on or (options.go_on is None and not is_enough)):
        return Outcome(mixed)
    training = FedAdam(job.federation, clients, steps=1, rate=options.rate, validate=True)
    network = training.run(mixed, MAX_ROUNDS, job.patience(options.patience))
    return Outcome(simplest_of_the_best(job, clients, [*linear.by_simplicity(mixed), network]))


REBUILD = Method(
    run=rebuild,
    guarantee="exact",
    options=RebuildOptions,
    self_contained=True,
    steps=(steps.send_sums,),
    prepare=linear_backbone,
)
