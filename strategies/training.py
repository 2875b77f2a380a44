"""A new model, as `train`, `update` and `retrain` make it."""

from collections.abc import Callable, Sequence

from fedunlearn.catalog import BACKBONES
from fedunlearn.models.linear import HoldsLinear
from fedunlearn.weights import Weights
from strategies.choosing import simplest_of_the_best
from strategies.fedavg import TrainingRound
from strategies.job import Job
from strategies.linear_fit import LinearFit
from strategies.ridge_start import RidgeStart


def train(
    job: Job, clients: Sequence[str], watchers: Sequence[Callable[[TrainingRound], None]] = ()
) -> Weights:
    """A network learns noise from few labels, so on users' columns it must beat linear models."""
    network = job.train(clients, watchers=watchers)
    backbone = BACKBONES.load(job.settings.backbone)
    has_linear = isinstance(backbone, HoldsLinear) and RidgeStart.fits_a_message(
        job, backbone.mixes
    )
    if job.settings.tries_linear and has_linear:
        linear = LinearFit(job, clients)
        if not (linear.reads_like_words and linear.gains_from_smoothing):
            return simplest_of_the_best(
                job, clients, [*linear.by_simplicity(linear.mixed()), network]
            )
    return network
