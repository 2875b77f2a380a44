"""Training and scoring a model on one client's graph."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedunlearn.errors import DivergedError
from fedunlearn.graphs.graph import Part
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.weights import Weights, frozen, trainable

WEIGHT_DECAY = 5e-4


def adam(weights: Weights, rate: float, weight_decay: float = 0.0) -> torch.optim.Adam:
    return torch.optim.Adam(weights.values(), lr=rate, weight_decay=weight_decay, fused=True)


def backpropagate(loss: Tensor, optimiser: torch.optim.Optimizer) -> None:
    """Put the gradient of `loss` in place for the optimiser's next step."""
    require_finite(loss)
    optimiser.zero_grad()
    torch.autograd.backward(loss)


def require_finite(loss: Tensor) -> float:
    value = loss.item()
    if not math.isfinite(value):
        raise DivergedError("the loss became NaN or infinite")
    return value


def training_losses(logits: Tensor, inputs: Inputs) -> Tensor:
    """The cross-entropy of each training node."""
    nodes = inputs.nodes[Part.TRAIN]
    return cross_entropy(logits[nodes], inputs.labels[nodes], reduction="none")


def train(
    backbone: Backbone,
    weights: Weights,
    inputs: Inputs,
    *,
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> Weights:
    """Take full-batch steps of a fresh Adam on the training nodes (eq. 5)."""
    if len(inputs.nodes[Part.TRAIN]) == 0:
        return weights
    weights = trainable(weights)
    optimiser = adam(weights, rate, WEIGHT_DECAY)
    for _ in range(steps):
        losses = training_losses(backbone.logits(weights, inputs, rng), inputs)
        backpropagate(losses.mean(), optimiser)
        optimiser.step()
    return frozen(weights)


@torch.no_grad()
def score(backbone: Backbone, weights: Weights, inputs: Inputs, part: Part) -> dict[str, float]:
    """Return sums over the nodes of `part` that add up across clients."""
    nodes = inputs.nodes[part]
    logits, labels = backbone.logits(weights, inputs)[nodes], inputs.labels[nodes]
    return {
        "nodes": len(nodes),
        "correct": int((logits.argmax(dim=1) == labels).sum()),
        "loss": require_finite(cross_entropy(logits, labels, reduction="sum")),
    }
