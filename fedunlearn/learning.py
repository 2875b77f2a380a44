"""Training and scoring a model on one client's graph."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedunlearn.adam import Adam
from fedunlearn.errors import DivergedError
from fedunlearn.graphs.graph import Part
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.weights import Weights, add, scale

WEIGHT_DECAY = 5e-4
DESCENT_RATE = 0.1


def require_finite(loss: Tensor) -> float:
    value = loss.item()
    if not math.isfinite(value):
        raise DivergedError("the loss became NaN or infinite")
    return value


def training_losses(logits: Tensor, inputs: Inputs) -> Tensor:
    return node_losses(logits, inputs, Part.TRAIN)


def node_losses(logits: Tensor, inputs: Inputs, part: Part) -> Tensor:
    """The cross-entropy of each node of `part`, times its class's weight."""
    nodes, weights = inputs.nodes[part], inputs.class_weights
    # With the classes in rows, torch's softmax is several times faster for a few of them.
    by_class = inputs.weighted(logits.index_select(0, nodes)).T
    return cross_entropy(by_class[None], inputs.labels[None, nodes], weights, reduction="none")[0]


def gradient_of(loss: Callable[[Weights], Tensor], weights: Weights) -> Weights:
    weights = {name: value.detach().requires_grad_() for name, value in weights.items()}
    require_finite(value := loss(weights))
    found = torch.autograd.grad(value, list(weights.values()), materialize_grads=True)
    return dict(zip(weights, found, strict=True))


def training_gradient(
    backbone: Backbone, weights: Weights, inputs: Inputs, rng: np.random.Generator
) -> Weights:
    """Of the training nodes' mean loss. A subclass has other `logits`, so inherits no shortcut."""
    by_hand = vars(type(backbone)).get("training_gradient")
    found: Weights | None = by_hand and by_hand(backbone, weights, inputs, rng)
    return found or gradient_of(
        lambda own: training_losses(backbone.logits(own, inputs, rng), inputs).mean(), weights
    )


def minimise(
    loss: Callable[[Weights], Tensor], weights: Weights, *, steps: int, rate: float
) -> Weights:
    """Take steps of a fresh Adam, with weight decay."""
    adam = Adam(weights, rate, WEIGHT_DECAY)
    for _ in range(steps):
        adam.step(gradient_of(loss, adam.weights))
    return adam.weights


def train(
    backbone: Backbone,
    weights: Weights,
    inputs: Inputs,
    *,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    proximal: float = 0.0,
) -> Weights:
    """Take full-batch steps on the training nodes (eq. 5). `proximal` is FedProx's μ."""
    adam = Adam(weights, rate, WEIGHT_DECAY)
    for _ in range(steps if inputs.examples else 0):
        gradient = training_gradient(backbone, adam.weights, inputs, rng)
        adam.step(add(gradient, add(adam.weights, weights, -1), proximal) if proximal else gradient)
    return adam.weights


def mean_gradient(
    backbone: Backbone,
    weights: Weights,
    inputs: Inputs,
    *,
    steps: int,
    rng: np.random.Generator,
) -> Weights:
    """Return the mean gradient along `steps` steps of plain descent; for one, the gradient."""
    if inputs.examples == 0:
        return scale(weights, 0)
    total = gradient = training_gradient(backbone, weights, inputs, rng)
    for _ in range(steps - 1):
        weights = add(weights, gradient, -DESCENT_RATE)
        total = add(total, gradient := training_gradient(backbone, weights, inputs, rng))
    return scale(total, 1 / steps) if steps > 1 else total


@torch.no_grad()
def score(backbone: Backbone, weights: Weights, inputs: Inputs, part: Part) -> dict[str, float]:
    return score_logits(backbone.logits(weights, inputs), inputs, part)


def score_logits(logits: Tensor, inputs: Inputs, part: Part) -> dict[str, float]:
    """Return sums over the nodes of `part` that add up across clients."""
    nodes = inputs.nodes[part]
    answers = inputs.weighted(logits.index_select(0, nodes)).argmax(dim=1)
    return {
        "nodes": len(nodes),
        "correct": int((answers == inputs.labels[nodes]).sum()),
        "loss": require_finite(node_losses(logits, inputs, part).sum()),
    }
