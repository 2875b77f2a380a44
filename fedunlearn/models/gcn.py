"""The two-layer graph convolutional network of Kipf and Welling (2017)."""

import numpy as np
import torch
from torch import Tensor

from fedunlearn.models.backbone import convolve, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.weights import Weights

DROPOUT = 0.5


class Gcn:
    """Â dropout(relu(ÂXW₁ + b₁)) W₂ + b₂."""

    def initial(
        self, features: int, hidden: int, classes: int, rng: np.random.Generator
    ) -> Weights:
        return new_layer("conv1", features, hidden, rng) | new_layer("conv2", hidden, classes, rng)

    def logits(
        self, weights: Weights, inputs: Inputs, rng: np.random.Generator | None = None
    ) -> Tensor:
        hidden = convolve(weights, "conv1", inputs.features, inputs).relu()
        if rng is not None:
            kept = torch.from_numpy(rng.random(hidden.shape, np.float32) >= DROPOUT)
            hidden = hidden * (kept.to(hidden) / (1 - DROPOUT))
        return convolve(weights, "conv2", hidden, inputs)


GCN = Gcn()
