import math

import pytest
import torch
from scipy.stats import norm as gaussian
from torch.testing import assert_close

from fedunlearn.regen.privacy import Privacy, release
from tests.graphs import rng


def exact_delta(epsilon, noise_std, sensitivity):
    """The Gaussian mechanism's δ in closed form (Balle and Wang, 2018)."""
    a, b = sensitivity / (2 * noise_std), epsilon * noise_std / sensitivity
    return gaussian.cdf(a - b) - math.exp(epsilon) * gaussian.cdf(-a - b)


@pytest.mark.parametrize(("epsilon", "releases"), [(1, 1), (8, 1), (1, 4)])
def test_the_noise_is_enough_for_the_budget_and_little_more(epsilon, releases):
    noise_std = Privacy.calibrate(epsilon, 1e-5, clip=0.5, releases=releases).noise_std
    sensitivity = 2 * 0.5 * math.sqrt(releases)
    assert exact_delta(epsilon, noise_std, sensitivity) <= 1e-5
    assert exact_delta(epsilon, 0.95 * noise_std, sensitivity) > 1e-5


@pytest.mark.parametrize(("clip", "factor"), [(1, 0.2), (50, 1)])
def test_the_clip_covers_all_layers_together(clip, factor):
    update = {"a": torch.tensor([3.0]), "b": torch.tensor([4.0])}
    released = release(update, Privacy(1, 1e-5, clip, noise_std=0, releases=1), rng())
    assert_close(released, {name: value * factor for name, value in update.items()})


def test_every_layer_gets_noise_of_its_own():
    update = {"a": torch.zeros(20_000), "b": torch.zeros(20_000)}
    released = release(update, Privacy(1, 1e-5, 1, noise_std=3, releases=1), rng())
    assert_close(torch.stack(list(released.values())).cov(), 9 * torch.eye(2), atol=0.3, rtol=0)
