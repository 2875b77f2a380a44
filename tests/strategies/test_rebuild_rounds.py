from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from fedunlearn.models.linear import OWN_ONLY, TWO_HOPS
from fedunlearn.settings import Settings
from fedunlearn.steps import Parcel
from strategies.job import Job
from strategies.linear_descent import LinearDescent
from strategies.ridge_start import PENALTIES, TEMPERATURES, RidgeStart
from tests.replies import scripted

# One feature, whose mean is -1 in the five nodes of class 0 and +1 in the five of class 1.
SUMS = {"classes": torch.tensor([[-5.0, 5.0], [5.0, 5.0]]), "scatter": torch.tensor([10.0])}


def test_validation_picks_the_mix_the_penalty_and_the_temperature():
    def answer(client, header, order):
        if header.round == 1:
            sums = {} if client == "b" else dict.fromkeys(order.values["mixes"], SUMS)
            return Parcel(sums, {"squares": 10, "negative squares": 5 * (client == "a")})
        losses = {
            name: torch.ones(len(PENALTIES), len(TEMPERATURES)) for name in order.values["mixes"]
        }
        losses["mix 0"][0, 0] = 0.1 if client == "a" else 3  # best for one client, but not for both
        losses["mix 1"][2, 4] = 0.5
        return Parcel({"losses": losses})

    job = Job(scripted(answer), Settings(), 1, 2, {"a": 10, "b": 2})
    start = RidgeStart(job, "ab", [TWO_HOPS, OWN_ONLY], sketch=0)
    linear = start.run({}, RidgeStart.ROUNDS)["linear"]

    slope = 0.5 / (1 + PENALTIES[2] / 10)  # the covariance, over the variance and the penalty
    assert_close(linear, TEMPERATURES[4] * torch.tensor([[-slope, slope], [0.5, 0.5]]))
    assert (start.best_mix, start.negative_share) == (OWN_ONLY, 0.25)


def test_descent_reaches_the_minimum_of_the_pooled_loss_and_leaves_the_bias_free():
    def answer(client, header, order):
        nodes, centre = {"a": (1, 8.0), "b": (3, 0.0)}[client]
        away = order.arrays["model"]["linear"] - centre
        validation = {"nodes": 1, "correct": 1, "loss": 1}
        values = {"examples": nodes, "correct": 1, "loss": nodes / 2 * float(away.square().sum())}
        return Parcel({"gradient": {"linear": nodes * away}}, values | {"validation": validation})

    ridge = SimpleNamespace(penalty=30.0, solve=lambda gradient: gradient)
    descent = LinearDescent(scripted(answer), "ab", [TWO_HOPS], ridge)
    found = descent.run({"linear": torch.zeros(2, 1)}, 10)["linear"]
    assert found.flatten().tolist() == pytest.approx([1, 2], abs=1e-2)
    assert descent.fit == 2 / 4
