"""Gradient ascent on a leaver's sample, held near the remaining clients' model (eq. 21)."""

import math

import torch
from torch import Tensor

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import adam, backpropagate, training_losses
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.weights import Weights, frozen, trainable

MAX_GRADIENT_NORM = 1.0


def unlearning_loss(losses: Tensor, classes: int) -> Tensor:
    """The first term of eq. 21, with each node's cross-entropy capped at that of a guess.

    A cap on the mean would be met by wrecking a few nodes, and leave the best learnt ones intact.
    """
    return -losses.clamp(max=math.log(classes)).mean()


def ascend(
    backbone: Backbone,
    model: Weights,
    sample: Inputs,
    *,
    guide: Weights,
    guidance: float,
    steps: int,
    rate: float,
) -> Weights:
    """Minimise -CE + λ_u ‖w - w*‖² with Adam, until every training node is at chance level."""
    if len(sample.nodes[Part.TRAIN]) == 0:
        return model
    weights = trainable(model)
    optimiser = adam(weights, rate)
    for _ in range(steps):
        losses = training_losses(backbone.logits(weights, sample), sample)
        if (losses > math.log(sample.graph.classes)).all():
            break
        loss = unlearning_loss(losses, sample.graph.classes)
        if guidance:
            loss = loss + guidance * sum((w - guide[k]).square().sum() for k, w in weights.items())
        backpropagate(loss, optimiser)
        torch.nn.utils.clip_grad_norm_(weights.values(), MAX_GRADIENT_NORM)
        optimiser.step()
    return frozen(weights)
