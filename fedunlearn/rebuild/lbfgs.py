"""L-BFGS for one gradient a round. torch's own takes no preconditioner, and searches each line."""

import math
from collections.abc import Callable

from torch import Tensor

# The cross-entropy's curvature is at most a quarter of the squared error's.
FIRST_STEP = 4.0


class Lbfgs:
    """Minimises a convex function. `precondition` applies a guess at its inverse Hessian."""

    remembers = ("_pairs", "_best", "_lowest", "_reach")

    def __init__(self, precondition: Callable[[Tensor], Tensor]) -> None:
        self._precondition = precondition
        self._pairs: list[tuple[Tensor, Tensor]] = []
        self._best: tuple[Tensor, Tensor] | None = None
        self._lowest, self._reach = math.inf, 1.0

    def step(self, point: Tensor, value: float, gradient: Tensor) -> Tensor:
        """Return the next point to try. After an overshoot it starts from the best one again."""
        if self._best is not None:
            moved, turned = point - self._best[0], gradient - self._best[1]
            if _dot(moved, turned) > 0:
                self._pairs.append((moved, turned))
        if self._best is None or value < self._lowest:
            self._best, self._lowest, self._reach = (point, gradient), value, 1.0
        else:
            self._reach /= 2
        return self._best[0] - self._reach * self._direction(self._best[1])

    def _direction(self, gradient: Tensor) -> Tensor:
        """The two-loop recursion."""
        amounts = []
        for moved, turned in reversed(self._pairs):
            amounts.append(_dot(moved, gradient) / _dot(moved, turned))
            gradient = gradient - amounts[-1] * turned
        direction = self._length() * self._precondition(gradient)
        for (moved, turned), amount in zip(self._pairs, reversed(amounts), strict=True):
            direction = direction + (amount - _dot(turned, direction) / _dot(moved, turned)) * moved
        return direction

    def _length(self) -> float:
        if not self._pairs:
            return FIRST_STEP
        moved, turned = self._pairs[-1]
        return _dot(moved, turned) / _dot(turned, self._precondition(turned))


def _dot(left: Tensor, right: Tensor) -> float:
    return float((left.double() * right).sum())
