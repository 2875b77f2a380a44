"""Figures of each training node's own gradient, without a backward pass for each node.

The nodes of a graph share one forward pass, so such a loop would cost as much as thousands of
rounds. Random probes give unbiased estimates in a few passes.
"""

import numpy as np
import torch
from torch import Tensor

from fedunlearn.learning import gradient_of, training_losses
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.weights import Weights, add, gaussian_like, scale

FISHER_PROBES, NORM_PROBES = 16, 4
DIFFERENCE = 1e-4


def fisher(
    backbone: Backbone,
    model: Weights,
    inputs: Inputs,
    rng: np.random.Generator,
    probes: int = FISHER_PROBES,
) -> Weights:
    """The mean of the nodes' squared gradients: under random signs s, E(Σ s_i g_i)² = Σ g_i²."""
    weights = {name: value.detach().requires_grad_() for name, value in model.items()}
    total = scale(model, 0)
    losses = training_losses(backbone.logits(weights, inputs), inputs)
    for _ in range(probes):
        signs = torch.tensor(rng.choice([-1.0, 1.0], len(losses))).to(losses)
        found = torch.autograd.grad(
            losses, list(weights.values()), signs, retain_graph=True, materialize_grads=True
        )
        total = add(total, {name: g.square() for name, g in zip(weights, found, strict=True)})
    return scale(total, 1 / (probes * len(losses)))


@torch.no_grad()
def gradient_norms(
    backbone: Backbone,
    model: Weights,
    inputs: Inputs,
    rng: np.random.Generator,
    probes: int = NORM_PROBES,
) -> Tensor:
    """‖g_i‖ for each node: along a Gaussian v, its loss has the slope g_i·v, of variance ‖g_i‖²."""

    def losses(weights: Weights) -> Tensor:
        return training_losses(backbone.logits(weights, inputs), inputs)

    moved = [losses(add(model, gaussian_like(model, DIFFERENCE, rng))) for _ in range(probes)]
    return (torch.stack(moved) - losses(model)).square().mean(dim=0).sqrt() / DIFFERENCE


def clipped_mean_gradient(
    backbone: Backbone, model: Weights, inputs: Inputs, norms: Tensor, clip: float
) -> Weights:
    """The mean of the nodes' gradients, each shortened to `clip` if its norm is above that."""
    factors = clip / norms.clamp(min=clip)
    return gradient_of(
        lambda own: (factors * training_losses(backbone.logits(own, inputs), inputs)).mean(), model
    )
