"""The Gaussian mechanism for an upload, in place of eq. 22, which bounds nothing."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from fedunlearn.weights import Weights, norm, scale


@dataclass(frozen=True)
class Privacy:
    """(ε, δ) over all `releases` of one client, whatever its whole graph is replaced by."""

    epsilon: float
    delta: float
    clip: float
    noise_std: float
    releases: int

    @classmethod
    def calibrate(cls, epsilon: float, delta: float, clip: float, releases: int = 1) -> "Privacy":
        # Other data can move a clipped upload to the far side of the ball: twice the clip.
        noise_std = 2 * clip * noise_multiplier(epsilon, delta, releases)
        return cls(epsilon, delta, clip, noise_std, releases)


@cache
def noise_multiplier(epsilon: float, delta: float, releases: int) -> float:
    from opacus.accountants.utils import get_noise_multiplier

    with warnings.catch_warnings():
        # Without subsampling, the accountant takes log(0) and tries orders that it has no use for.
        warnings.simplefilter("ignore")
        return float(
            get_noise_multiplier(
                target_epsilon=epsilon,
                target_delta=delta,
                sample_rate=1.0,
                steps=releases,
                accountant="prv",
            )
        )


def release(update: Weights, privacy: Privacy, rng: np.random.Generator) -> Weights:
    """Clip the update's L2 norm over all layers, then add noise to every weight."""
    clipped = scale(update, privacy.clip / max(norm(update), privacy.clip))
    return {
        name: value + torch.tensor(rng.normal(0, privacy.noise_std, value.shape)).to(value)
        for name, value in sorted(clipped.items())
    }
