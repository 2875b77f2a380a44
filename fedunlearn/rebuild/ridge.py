"""Ridge regression from the clients' sums, without a matrix of features × features."""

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


class Totals:
    """The clients' `local_sums`, added up one at a time."""

    def __init__(self, omega: Tensor, classes: int) -> None:
        features, width = omega.shape
        self._omega, self._sketched_nodes = omega.double(), 0.0
        self._classes, self._scatter = torch.zeros(features + 1, classes), torch.zeros(features)
        self._sketch = torch.zeros(features, width)
        # Each client centres on its own mean. These give the scatter between the means.
        self._mean_squares = torch.zeros(features, dtype=torch.float64)
        self._mean_sketch = torch.zeros(features, width, dtype=torch.float64)

    def add(self, sums: Weights) -> None:
        total = sums["classes"].sum(dim=1).double()
        nodes, mean = float(total[-1]), total[:-1] / total[-1]
        self._classes += sums["classes"]
        self._scatter += sums["scatter"]
        self._mean_squares += nodes * mean.square()
        self._mean_sketch.addr_(mean, mean @ self._omega, alpha=nodes)
        if "sketch" in sums:
            self._sketch += sums["sketch"]
            self._sketched_nodes += nodes

    def moments(self) -> Moments:
        total = self._classes.double().sum(dim=1)
        if not (nodes := float(total[-1])):
            zeros = self._classes
            return Moments(zeros[:-1, 0], zeros, zeros[:-1, :0], torch.ones(len(zeros) - 1), 1.0)
        mean = total[:-1] / nodes
        between = (self._mean_squares / nodes - mean.square()).clamp(min=0)
        variance = self._scatter / nodes + between.float()
        sketch = (self._mean_sketch / nodes).addr_(mean, mean @ self._omega, alpha=-1).float()
        sketch += self._sketch / (self._sketched_nodes or 1)
        factor = _nystrom(sketch, self._omega)
        diagonal = (variance - factor.square().sum(dim=1)).clamp(min=0)
        unit = float(variance.sum()) / nodes or 1.0
        return Moments(mean.float(), self._classes / nodes, factor, diagonal, unit)


def _nystrom(sketch: Tensor, omega: Tensor) -> Tensor:
    """U with UUᵀ = S (ΩᵀS)⁺ Sᵀ."""
    values, vectors = torch.linalg.eigh(omega.T @ sketch.double())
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
        # With a few classes, products are several times faster for them in rows.
        centred = (right[:-1] - mean[:, None] * right[-1]).T.double()
        weight = (inverse * centred - centred @ scaled.T @ core @ scaled).float()
        return torch.cat([weight.T, (right[-1] - weight @ mean)[None]])

    @cached_property
    def _woodbury(self) -> tuple[Tensor, Tensor, Tensor]:
        inverse = 1 / (self.moments.diagonal.double() + self.penalty)
        factor = self.moments.factor.T.double()
        scaled = inverse * factor
        return inverse, scaled, (torch.eye(len(factor)) + scaled @ factor.T).inverse()
