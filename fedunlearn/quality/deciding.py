"""From logits to labels."""

import math

import torch
from torch import Tensor

from fedunlearn.models.inputs import Inputs
from fedunlearn.quality.figures import Threshold


def log_odds(logits: Tensor) -> Tensor:
    """log(p / (1 - p)) of each class, [n, classes]."""
    log_p = logits.double().log_softmax(dim=1)
    return log_p - (-log_p.expm1()).log()


def decide(logits: Tensor, inputs: Inputs, threshold: Threshold | None) -> Tensor:
    """Without a threshold the likeliest class wins, a rare one counting by its weight."""
    if threshold is None:
        return inputs.weighted(logits).argmax(dim=1)
    cut = math.log(threshold.probability / (1 - threshold.probability))
    return torch.where(log_odds(logits)[:, threshold.of] >= cut, threshold.of, 1 - threshold.of)
