"""The two-layer graph attention network of Veličković et al. (2018)."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import elu, leaky_relu

from fedunlearn.models.backbone import dropout, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import Matrix
from fedunlearn.weights import Weights, glorot

HEADS, NEGATIVE_SLOPE = 8, 0.2


class Gat:
    """As torch-geometric's `GATConv`. The first layer has as many of 8 heads as divide `hidden`."""

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        first = _new("conv1", features, hidden, math.gcd(HEADS, hidden), rng)
        return first | _new("conv2", hidden, classes, 1, rng)

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        loops = torch.arange(inputs.graph.size, device=inputs.device).expand(2, -1)
        edges = torch.cat([inputs.edge_index, loops], dim=1)
        hidden = elu(_attend(weights, "conv1", inputs.features, edges))
        return _attend(weights, "conv2", dropout(hidden, rng), edges)


def _new(
    name: str, in_channels: int, out_channels: int, heads: int, rng: np.random.Generator
) -> Weights:
    return new_layer(name, in_channels, out_channels, rng) | {
        f"{name}.{end}": glorot(heads, out_channels // heads, rng) for end in ("source", "target")
    }


def _attend(weights: Weights, name: str, x: Matrix, edges: Tensor) -> Tensor:
    """Σ_j softmax_j(leaky_relu(a·h_j + b·h_i)) h_j for each head, where h = XW."""
    source, target = edges
    h = (x @ weights[f"{name}.weight"]).view(-1, *weights[f"{name}.source"].shape)
    sent, received = ((h * weights[f"{name}.{end}"]).sum(dim=2) for end in ("source", "target"))
    scores = sent.index_select(0, source) + received.index_select(0, target)
    scores = leaky_relu(scores, NEGATIVE_SLOPE)
    highest = torch.zeros_like(sent).scatter_reduce(
        0, target[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
    )
    shares = (scores - highest[target]).exp()
    totals = torch.zeros_like(sent).index_add(0, target, shares)
    sums = torch.zeros_like(h).index_add(0, target, shares[..., None] * h.index_select(0, source))
    return (sums / totals[..., None]).flatten(1) + weights[f"{name}.bias"]


GAT = Gat()
