"""Linear models on propagated features, and the networks that can compute one exactly."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import Stored, project
from fedunlearn.weights import Weights


class Mix(NamedTuple):
    """The features own·X + near·ÂX + far·Â²X."""

    own: float
    near: float
    far: float

    def times(self, inputs: Inputs, linear: Tensor) -> Tensor:
        """ZW, [n, columns], without forming Z. The last row of `linear` is the bias."""
        return self._smooth(inputs, project(inputs.features, linear[:-1])) + linear[-1]

    def transposed_times(self, inputs: Inputs, dense: Tensor) -> Tensor:
        """Zᵀ `dense`, [d + 1, columns]. For the gradient at ZW, this is the one at W."""
        weight = project(cast(Stored, inputs.features).T, self._smooth(inputs, dense))
        return torch.cat([weight, dense.sum(dim=0, keepdim=True)])

    def _smooth(self, inputs: Inputs, own: Tensor) -> Tensor:
        """By Horner's rule."""
        total = self.far * (inputs.propagation @ own) if self.far else torch.zeros_like(own)
        if self.near or self.far:
            total = inputs.propagation @ total.add_(own, alpha=self.near)
        return total.add_(own, alpha=self.own)


TWO_HOPS, BLEND = Mix(0, 0, 1), Mix(0.2, 0.3, 0.5)
ONE_HOP, OWN_ONLY = Mix(0.5, 0.5, 0), Mix(1, 0, 0)


# Neighbours' features cancel out in part, so this brings them to about the size of a node's own.
NEAR_ONLY = Mix(0, 2, 0)


@runtime_checkable
class HoldsLinear(Protocol):
    """What a backbone adds in order to have `rebuild`."""

    @property
    def mixes(self) -> Sequence[Mix]: ...

    def holding(self, mix: Mix, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        """Return weights whose logits are `mix.times(inputs, linear)`; wider, if need be."""


@runtime_checkable
class HoldsApart(Protocol):
    """For a backbone that also has `OWN_ONLY` among its mixes."""

    def holding_apart(self, linear: Tensor, hidden: int, rng: np.random.Generator) -> Weights:
        """`linear` has two models side by side, on `OWN_ONLY` and `NEAR_ONLY`. Hold their sum."""


def signed_pair(linear: Tensor) -> tuple[Tensor, Tensor]:
    """Return A and B with relu(xA) B = xW, since relu(a) - relu(-a) = a.

    They get equal norms, which is where weight decay would take them.
    """
    weight, identity = linear[:-1], torch.eye(linear.shape[1])
    size = float(weight.norm() / identity.norm()) ** 0.5 or 1.0
    return torch.cat([weight, -weight], dim=1) / size, torch.cat([identity, -identity]) * size
