"""Ridge regression from the clients' sums, without a matrix of features × features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from fedunlearn.weights import Weights


@dataclass(frozen=True, eq=False)
class Moments:
    """Means over all the nodes that were summed.

    Attributes:
        mean: of the features, [d].
        targets: ZᵀY / n, [d + 1, classes].
        factor, diagonal: the features' covariance is about UUᵀ + diag(D): Nyström's
            approximation from the sketch, and the variances that it leaves out.
        unit: the penalty at which ridge regression starts to shrink, the total variance over n.
    """

    mean: Tensor
    targets: Tensor
    factor: Tensor
    diagonal: Tensor
    unit: float

    @classmethod
    def of(cls, sums: Sequence[Weights], omega: Tensor, classes: int) -> "Moments":
        features = len(omega)
        if not sums:
            zeros = torch.zeros(features + 1, classes)
            return cls(zeros[:-1, 0], zeros, zeros[:-1, :0], torch.ones(features), 1.0)

        totals = torch.stack([own["classes"].sum(dim=1) for own in sums])
        counts, nodes = totals[:, -1:], float(totals[:, -1].sum())
        mean = totals[:, :-1].sum(dim=0) / nodes
        # Each client centred on its own mean; this adds the scatter between the means.
        between = (totals[:, :-1] / counts - mean) * (counts / nodes).sqrt()
        variance = _total(sums, "scatter") / nodes + between.square().sum(dim=0)
        sketch = between.T @ (between @ omega)
        if sketching := [own for own in sums if "sketch" in own]:
            sketch += _total(sketching, "sketch") / _total(sketching, "classes")[-1].sum()
        factor = _nystrom(sketch, omega)
        diagonal = (variance - factor.square().sum(dim=1)).clamp(min=0)
        unit = float(variance.sum()) / nodes or 1.0
        return cls(mean, _total(sums, "classes") / nodes, factor, diagonal, unit)


def _total(sums: Sequence[Weights], name: str) -> Tensor:
    return sum((own[name] for own in sums[1:]), start=sums[0][name])


def _nystrom(sketch: Tensor, omega: Tensor) -> Tensor:
    """U with UUᵀ = S (ΩᵀS)⁺ Sᵀ."""
    values, vectors = torch.linalg.eigh(omega.double().T @ sketch.double())
    real = values > 1e-6 * values.sum().abs()  # the rest is the rounding of float32 sums
    factor: Tensor = sketch @ (vectors[:, real] / values[real].sqrt()).float()
    return factor


@dataclass(frozen=True, eq=False)
class Ridge:
    """H = ZᵀZ / n + λI as the moments approximate it, with no penalty on the bias."""

    moments: Moments
    penalty: float

    def fit(self) -> Tensor:
        return self.solve(self.moments.targets)

    def solve(self, right: Tensor) -> Tensor:
        """H⁻¹ `right`, by Woodbury's identity; both are [d + 1, classes]."""
        mean, (inverse, scaled, core) = self.moments.mean, self._woodbury
        centred = (right[:-1] - mean[:, None] * right[-1]).double()
        weight = (inverse * centred - scaled @ torch.linalg.solve(core, scaled.T @ centred)).float()
        return torch.cat([weight, (right[-1] - mean @ weight)[None]])

    @cached_property
    def _woodbury(self) -> tuple[Tensor, Tensor, Tensor]:
        inverse = 1 / (self.moments.diagonal.double()[:, None] + self.penalty)
        factor = self.moments.factor.double()
        scaled = inverse * factor
        return inverse, scaled, torch.eye(factor.shape[1]) + factor.T @ scaled
