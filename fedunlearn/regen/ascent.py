"""Gradient ascent on a leaver's sample, held near the remaining clients' model (eq. 21)."""

import math
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedunlearn.adam import Adam
from fedunlearn.graphs.graph import Part
from fedunlearn.learning import gradient_of
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.regen.options import RegenOptions
from fedunlearn.weights import Weights, clipped

MAX_GRADIENT_NORM = 1.0


class _AllForgottenError(Exception):
    pass


def ascent_losses(logits: Tensor, labels: Tensor, *, balanced: bool) -> Tensor:
    """The first term of eq. 21 for each node: to descend it is to ascend the cross-entropy.

    The cross-entropy's gradient vanishes on the best learnt nodes, the very ones to forget.
    If `balanced`, each node's is multiplied by its odds p / (1 - p), which undoes that; the
    function with this gradient is -log(1 - p).
    """
    if not balanced:
        return -cross_entropy(logits, labels, reduction="none")
    other_classes = logits.scatter(1, labels[:, None], torch.finfo(logits.dtype).min)
    return logits.logsumexp(dim=1) - other_classes.logsumexp(dim=1)


def ascend(
    backbone: Backbone,
    model: Weights,
    sample: Inputs,
    options: RegenOptions,
    *,
    steps: int,
    guide: Weights | None = None,
) -> Weights:
    """Minimise -CE + λ_u ‖w - guide‖² with Adam. Each node drops out at chance level."""
    nodes = sample.nodes[Part.TRAIN]
    labels, chance = sample.labels[nodes], math.log(sample.graph.classes)
    adam = Adam(model, options.ascent_rate)

    def loss(weights: Weights) -> Tensor:
        logits = backbone.logits(weights, sample).index_select(0, nodes)
        forgotten = cross_entropy(logits.detach(), labels, reduction="none") >= chance
        if forgotten.all():
            raise _AllForgottenError
        return (ascent_losses(logits, labels, balanced=options.balanced) * ~forgotten).mean()

    with suppress(_AllForgottenError):
        for _ in range(steps):
            gradient = gradient_of(loss, adam.weights)
            if guide is not None:
                for name, own in gradient.items():
                    own.add_(adam.weights[name] - guide[name], alpha=2 * options.guidance)
            adam.step(clipped(gradient, MAX_GRADIENT_NORM))
    return adam.weights
