"""torch's fused Adam, without `torch.optim`, which costs more than a small client's whole step."""

import torch

from fedunlearn.weights import Weights

BETAS, EPSILON = (0.9, 0.999), 1e-8


class Adam:
    """`weights` is a copy of those given, which each step changes in place."""

    def __init__(self, weights: Weights, rate: float, weight_decay: float = 0.0) -> None:
        self.weights = {
            name: value.detach().contiguous().clone() for name, value in weights.items()
        }
        self._rate, self._decay, values = rate, weight_decay, list(self.weights.values())
        self._means, self._squares = ([torch.zeros_like(own) for own in values] for _ in range(2))
        self._steps = values[0].new_zeros((), dtype=torch.float32)

    def step(self, gradient: Weights) -> Weights:
        self._steps += 1
        torch._fused_adam_(
            list(self.weights.values()),
            [gradient[name].contiguous() for name in self.weights],
            self._means,
            self._squares,
            [],
            [self._steps] * len(self.weights),
            lr=self._rate,
            beta1=BETAS[0],
            beta2=BETAS[1],
            weight_decay=self._decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )
        return self.weights
