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
    """The likeliest class wins, a rare one counting by its weight; but a threshold comes first."""
    weighted = inputs.weighted(logits)
    if threshold is None:
        return weighted.argmax(dim=1)
    cut = math.log(threshold.probability / (1 - threshold.probability))
    others = weighted.index_fill(1, torch.tensor(threshold.of, device=logits.device), -math.inf)
    return torch.where(log_odds(logits)[:, threshold.of] >= cut, threshold.of, others.argmax(dim=1))
