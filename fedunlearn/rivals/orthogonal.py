"""FedOSD's loss and its two projections."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fedunlearn.weights import Weights, add, dot, norm, with_norm

# Singular values below this share of the largest are dropped.
RANK_TOLERANCE = 1e-6
# What is left of a gradient below this share of its length is rounding, and no direction.
NOTHING_LEFT = 1e-4


def bounded_losses(cross_entropies: Tensor) -> Tensor:
    """-log(1 - p/2), which falls to 0 with the label's probability p."""
    return -torch.log1p(-(-cross_entropies).exp() / 2)


def orthogonal_to(gradient: Weights, others: Sequence[Weights]) -> Weights:
    """g - Gᵀ(GGᵀ)⁺Gg, at the length of g. To first order, a step along it changes no other loss."""
    gram = torch.tensor([[dot(a, b) for b in others] for a in others], dtype=torch.float64)
    overlaps = torch.tensor([dot(other, gradient) for other in others], dtype=torch.float64)
    factors = torch.linalg.pinv(gram, rtol=RANK_TOLERANCE, hermitian=True) @ overlaps
    left, length = gradient, norm(gradient)
    for other, factor in zip(others, factors.tolist(), strict=True):
        left = add(left, other, -factor)
    return with_norm(left, length if norm(left) > NOTHING_LEFT * length else 0.0)
