"""What a graph network must provide, and the layers that networks here are made of."""

import math
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import Matrix, project
from fedunlearn.weights import Weights, glorot

# Dropout keeps half of the units, and makes up for the others.
KEPT_GAIN = 2.0


@runtime_checkable
class Backbone(Protocol):
    """A node classifier. It has no state: the weights travel, and are passed in."""

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        """Draw the weights that training starts from."""

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        """Score every node, [n, classes]. With `rng` the model is training, and drops units."""


def new_layer(name: str, in_channels: int, out_channels: int, rng: np.random.Generator) -> Weights:
    weight = glorot(in_channels, out_channels, rng)
    return {f"{name}.weight": weight, f"{name}.bias": torch.zeros(out_channels)}


def linear(weights: Weights, name: str, x: Matrix) -> Tensor:
    """XW + b."""
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def dropout(hidden: Tensor, rng: np.random.Generator | None) -> Tensor:
    if rng is None:
        return hidden
    return hidden * (kept_bits(hidden.shape, rng, hidden.device).to(hidden) * -KEPT_GAIN)


def kept_bits(shape: Sequence[int], rng: np.random.Generator, device: torch.device) -> Tensor:
    """All 32 bits set for a unit that dropout keeps, and none for another."""
    units = math.prod(shape)
    words = rng.bit_generator.random_raw((units + 1) // 2).view(np.int32)[:units]
    return torch.from_numpy(words).to(device).bitwise_right_shift_(31).view(*shape)


def convolve(weights: Weights, name: str, x: Matrix, inputs: Inputs) -> Tensor:
    """ÂXW + b, as torch-geometric's `GCNConv`."""
    return inputs.propagation @ project(x, weights[f"{name}.weight"]) + weights[f"{name}.bias"]
