"""The two-layer graph convolutional network of Kipf and Welling (2017)."""

import numpy as np
from torch import Tensor

from fedunlearn.models.backbone import convolve, dropout, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.linear import TWO_HOPS, Mix, signed_pair
from fedunlearn.models.reach import training_gradient
from fedunlearn.weights import Weights


class Gcn:
    """Â dropout(relu(ÂXW₁ + b₁)) W₂ + b₂."""

    mixes = (TWO_HOPS,)

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        return new_layer("conv1", features, hidden, rng) | new_layer("conv2", hidden, classes, rng)

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        hidden = convolve(weights, "conv1", inputs.features, inputs).relu()
        return convolve(weights, "conv2", dropout(hidden, rng), inputs)

    def training_gradient(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator
    ) -> Weights | None:
        return training_gradient(weights, inputs, rng, own=0)

    def holding(self, mix: Mix, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        """Two units a class hold the linear model. The others are random, and have no say yet."""
        first, second = signed_pair(linear)
        units = len(second)
        weights = self.initial(len(first), max(hidden, units), linear.shape[1], rng)
        weights["conv1.weight"][:, :units] = first
        weights["conv2.weight"].zero_()[:units] = second
        return weights | {"conv2.bias": linear[-1].clone()}


GCN = Gcn()
