"""The linear models that a backbone can hold, fitted in a few rounds each."""

import math
from collections.abc import Sequence

import torch

from fedunlearn.catalog import BACKBONES
from fedunlearn.errors import InputError
from fedunlearn.models.linear import NEAR_ONLY, OWN_ONLY, HoldsApart, HoldsLinear, Mix
from fedunlearn.rebuild.options import RebuildOptions
from fedunlearn.settings import Settings
from fedunlearn.weights import Weights
from strategies.job import Job
from strategies.linear_descent import LinearDescent
from strategies.ridge_start import RidgeStart

FEW_FEATURES = 128
NEGATIVE_SHARE = 0.05
# Where neighbours are of another kind, mixing theirs in raises the validation loss by more.
SMOOTHING_LOSS = 1.15


def linear_backbone(settings: Settings) -> HoldsLinear:
    backbone = BACKBONES.load(settings.backbone)
    if not isinstance(backbone, HoldsLinear):
        raise InputError(
            f"the backbone '{settings.backbone}' cannot hold a linear model, so it has no "
            "'rebuild'. Choose methods without it: 'retrain' is exact too."
        )
    return backbone


class LinearFit:
    """Building one runs the rounds of ridge regression, which the models start from.

    Attributes:
        training_accuracy: that of the last model.
    """

    training_accuracy = 0.0

    def __init__(self, job: Job, clients: Sequence[str]) -> None:
        self._job, self._clients, self._backbone = job, clients, linear_backbone(job.settings)
        self._options = job.settings.options_of("rebuild", RebuildOptions)
        self._ridge = RidgeStart(job, clients, self._backbone.mixes, self._options.sketch)
        self._ridge.run({}, RidgeStart.ROUNDS)

    @property
    def gains_from_smoothing(self) -> bool:
        return self._ridge.best_mix.far > 0

    @property
    def reads_like_words(self) -> bool:
        """Whether the features are counts of many things, and neighbours do little harm."""
        many = self._job.features > FEW_FEATURES and not self._job.has_categories
        counts = many and self._ridge.negative_share < NEGATIVE_SHARE
        starts = self._ridge.starts
        smooth = min((start.loss for mix, start in starts.items() if mix.far), default=math.inf)
        return counts and smooth <= SMOOTHING_LOSS * starts[self._ridge.best_mix].loss

    def mixed(self, mix: Mix | None = None) -> Weights:
        """One weight a feature; by default on the mix of X, ÂX and Â²X that validates best."""
        mix, job = mix or self._ridge.best_mix, self._job
        linear = self._descend([mix], self._ridge.starts[mix].linear, self._options.gradient_rounds)
        return self._backbone.holding(mix, linear, job.settings.hidden, job.dice("spare units"))

    def by_simplicity(self, mixed: Weights) -> list[Weights]:
        """Set beside `mixed` one that ignores the graph, and one with weights for neighbours."""
        job, backbone = self._job, self._backbone
        if not isinstance(backbone, HoldsApart):
            return [mixed]
        own = self._ridge.starts[OWN_ONLY].linear
        start = torch.cat([own, torch.zeros_like(own)], dim=1)
        linear = self._descend([OWN_ONLY, NEAR_ONLY], start, 2 * self._options.gradient_rounds)
        apart = backbone.holding_apart(linear, job.settings.hidden, job.dice("spare units"))
        if self._ridge.best_mix == OWN_ONLY:
            return [mixed, apart]
        return [self.mixed(OWN_ONLY), mixed, apart]

    def _descend(self, mixes: list[Mix], start: torch.Tensor, rounds: int) -> torch.Tensor:
        ridge = self._ridge.starts[mixes[0]].ridge
        descent = LinearDescent(self._job.federation, self._clients, mixes, ridge)
        patience = self._job.patience(self._options.gradient_patience)
        linear = descent.run({"linear": start}, rounds, patience)["linear"]
        self.training_accuracy = descent.fit
        return linear
