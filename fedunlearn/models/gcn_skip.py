"""A GCN in which a node's own features have a path that its neighbours cannot blur."""

import numpy as np
import torch
from torch import Tensor

from fedunlearn.models.backbone import convolve, dropout
from fedunlearn.models.gcn import GCN
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.linear import BLEND, NEAR_ONLY, ONE_HOP, OWN_ONLY, TWO_HOPS, Mix, signed_pair
from fedunlearn.models.matrices import project
from fedunlearn.models.reach import training_gradient
from fedunlearn.weights import Weights, glorot

# At full strength the own path learns a small graph's nodes by heart before the edges can help.
OWN = 0.5


class GcnSkip:
    """H = dropout(relu(ÂXW₁ + b₁ + ½XS₁)), and then ÂHW₂ + b₂ + ½HS₂."""

    mixes = (TWO_HOPS, BLEND, ONE_HOP, OWN_ONLY)

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        return GCN.initial(features, hidden, classes, rng) | {
            "own1.weight": glorot(features, hidden, rng),
            "own2.weight": glorot(hidden, classes, rng),
        }

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        own = OWN * (inputs.features @ weights["own1.weight"])
        hidden = dropout((convolve(weights, "conv1", inputs.features, inputs) + own).relu(), rng)
        return convolve(weights, "conv2", hidden, inputs) + OWN * project(
            hidden, weights["own2.weight"]
        )

    def training_gradient(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator
    ) -> Weights | None:
        return training_gradient(weights, inputs, rng, OWN)

    def holding(self, mix: Mix, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        """Two units a class go on through the second convolution, and two more go past it."""
        first, second = signed_pair(linear)
        far, near = slice(len(second)), slice(len(second), 2 * len(second))
        weights = self.initial(len(first), max(hidden, near.stop), linear.shape[1], rng)
        weights["conv1.weight"][:, far] = first
        weights["own1.weight"][:, far] = 0
        weights["conv2.weight"].zero_()[far] = mix.far * second
        weights["conv1.weight"][:, near] = mix.near * first
        weights["own1.weight"][:, near] = mix.own * first / OWN
        weights["own2.weight"].zero_()[near] = second / OWN
        if not (mix.own or mix.near):  # a unit that is always 0 could never learn
            weights["own1.weight"][:, near] = first
            weights["own2.weight"].zero_()
        return weights | {"conv2.bias": linear[-1].clone()}

    def holding_apart(self, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        own, near = linear.chunk(2, dim=1)
        first, second = signed_pair(torch.cat([own[:-1], NEAR_ONLY.near * near[:-1], own[-1:]]))
        units, features = slice(len(second)), len(own) - 1
        weights = self.initial(features, max(hidden, units.stop), own.shape[1], rng)
        weights["own1.weight"][:, units] = first[:features] / OWN
        weights["conv1.weight"][:, units] = first[features:]
        weights["conv2.weight"].zero_()
        weights["own2.weight"].zero_()[units] = second / OWN
        return weights | {"conv2.bias": own[-1] + near[-1]}


GCN_SKIP = GcnSkip()
