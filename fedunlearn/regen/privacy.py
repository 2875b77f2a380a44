"""The Gaussian mechanism for an upload, in place of eq. 22, which bounds nothing."""

import math
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np

from fedunlearn.weights import Weights, add, clipped, gaussian_like


@dataclass(frozen=True)
class Privacy:
    """(ε, δ) over all `releases` of one client, whatever its whole graph is replaced by.

    Without a `clip` nothing bounds the upload, and there is no guarantee.
    """

    epsilon: float
    delta: float
    clip: float | None
    noise_std: float
    releases: int

    @classmethod
    def calibrate(cls, epsilon: float, delta: float, clip: float, releases: int = 1) -> "Privacy":
        # Other data can move a clipped upload to the far side of the ball: twice the clip.
        noise_std = 2 * clip * noise_multiplier(epsilon, delta, releases)
        return cls(epsilon, delta, clip, noise_std, releases)

    @classmethod
    def as_printed(cls, epsilon: float, delta: float) -> "Privacy":
        """Eq. 22."""
        return cls(epsilon, delta, None, math.sqrt(2 * math.log(1.25 / delta)) / epsilon, 1)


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
    bounded = update if privacy.clip is None else clipped(update, privacy.clip)
    return add(bounded, gaussian_like(update, privacy.noise_std, rng))
