"""The simplified graph convolution of Wu et al. (2019): a linear model on two hops."""

import numpy as np
from torch import Tensor

from fedunlearn.models.backbone import new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.linear import TWO_HOPS, Mix
from fedunlearn.weights import Weights


class Sgc:
    """Â²XW + b, as torch-geometric's `SGConv`. It has no hidden layer, and no dropout."""

    mixes = (TWO_HOPS,)

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        return new_layer("conv", features, classes, rng)

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        near = inputs.propagation @ (inputs.features @ weights["conv.weight"])
        return inputs.propagation @ near + weights["conv.bias"]

    def holding(self, mix: Mix, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        return {"conv.weight": linear[:-1].clone(), "conv.bias": linear[-1].clone()}


SGC = Sgc()
