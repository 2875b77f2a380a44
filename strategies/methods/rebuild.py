"""A new model from the remaining clients in a few rounds. It never looks at the old one."""

from fedunlearn.catalog import BACKBONES
from fedunlearn.errors import InputError
from fedunlearn.models.linear import OWN_ONLY, HoldsLinear
from fedunlearn.rebuild import steps
from fedunlearn.rebuild.options import RebuildOptions
from fedunlearn.settings import Settings
from strategies.fedadam import FedAdam
from strategies.job import MAX_ROUNDS, Job
from strategies.linear_descent import LinearDescent
from strategies.method import Method, Outcome, Past
from strategies.request import Request
from strategies.ridge_start import RidgeStart
from strategies.stopping import Patience

FEW_FEATURES = 128
NEGATIVE_SHARE = 0.05
GOOD_FIT = 0.8


def backbone_for_rebuild(settings: Settings) -> HoldsLinear:
    backbone = BACKBONES.load(settings.backbone)
    if not isinstance(backbone, HoldsLinear):
        raise InputError(
            f"the backbone '{settings.backbone}' cannot hold a linear model, so it has no "
            "'rebuild'. Choose methods without it: 'retrain' is exact too."
        )
    return backbone


def linear_is_enough(job: Job, start: RidgeStart, descent: LinearDescent) -> bool:
    """It is for counts of many things, such as words, on a graph whose edges help, if it fits.

    Categories and measured quantities interact, and so do a node and neighbours unlike it.
    """
    many = job.features > FEW_FEATURES and not job.has_categories
    counts = many and start.negative_share < NEGATIVE_SHARE
    return counts and start.mix != OWN_ONLY and descent.fit >= GOOD_FIT


def rebuild(job: Job, request: Request, past: Past) -> Outcome:
    settings, clients = job.settings, request.remaining
    options = settings.options_of("rebuild", RebuildOptions)
    backbone = backbone_for_rebuild(settings)

    start = RidgeStart(job, clients, backbone.mixes, options.sketch)
    linear = start.run({}, RidgeStart.ROUNDS)
    descent = LinearDescent(job.federation, clients, start.mix, start.ridge)
    linear = descent.run(linear, options.gradient_rounds, Patience(options.gradient_patience))
    model = backbone.holding(start.mix, linear["linear"], settings.hidden, job.dice("spare units"))

    if options.go_on or (options.go_on is None and not linear_is_enough(job, start, descent)):
        training = FedAdam(job.federation, clients, steps=1, rate=options.rate, validate=True)
        model = training.run(model, MAX_ROUNDS, Patience(options.patience))
    return Outcome(model)


REBUILD = Method(
    run=rebuild,
    guarantee="exact",
    options=RebuildOptions,
    self_contained=True,
    steps=(steps.send_sums,),
    prepare=backbone_for_rebuild,
)
