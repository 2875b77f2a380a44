"""Two layers of GraphSAGE with the mean of all neighbours (Hamilton et al., 2017)."""

import numpy as np
from torch import Tensor

from fedunlearn.models.backbone import dropout, linear, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import Matrix
from fedunlearn.weights import Weights, glorot


class Sage:
    """Each layer is XW + b + D^-1 AXV, as torch-geometric's `SAGEConv`."""

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        return _new("conv1", features, hidden, rng) | _new("conv2", hidden, classes, rng)

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        hidden = _layer(weights, "conv1", inputs.features, inputs).relu()
        return _layer(weights, "conv2", dropout(hidden, rng), inputs)


def _new(name: str, in_channels: int, out_channels: int, rng: np.random.Generator) -> Weights:
    own = new_layer(name, in_channels, out_channels, rng)
    return own | {f"{name}.neighbours": glorot(in_channels, out_channels, rng)}


def _layer(weights: Weights, name: str, x: Matrix, inputs: Inputs) -> Tensor:
    return linear(weights, name, x) + inputs.neighbour_mean @ (x @ weights[f"{name}.neighbours"])


SAGE = Sage()
