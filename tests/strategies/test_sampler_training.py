import pytest
from flwr.app import ConfigRecord, Error
from torch.testing import assert_close

from fedunlearn import wire
from fedunlearn.errors import FedunlearnError
from fedunlearn.regen.options import RegenOptions
from fedunlearn.steps import Parcel
from strategies.sampler_training import SamplerTraining
from tests.replies import scripted, weights

REPLIES = {
    "a": Parcel({"policy": weights(1, 5)}, {"reward": 0.5}),
    "b": Parcel({"policy": weights(3, 1)}, {"reward": -1.0}),
}


def sampler_training(replies):
    return SamplerTraining(scripted(replies), ["a", "b"], weights(7), RegenOptions())


def test_policies_and_rewards_are_averaged_not_summed():
    strategy = sampler_training(REPLIES)
    grid = strategy.federation.grid
    messages = strategy.configure_train(1, wire.pack_weights(weights(0, 0)), ConfigRecord(), grid)
    arrays, metrics = strategy.aggregate_train(1, grid.send_and_receive(messages))
    assert_close(wire.unpack_weights(arrays), weights(2, 3))
    assert metrics["reward"] == -0.25


def test_the_policy_moves_on_and_the_model_does_not():
    strategy = sampler_training(REPLIES)
    strategy.run(weights(0, 0), 2)
    *_, (_, _, last_order) = strategy.federation.grid.asked
    assert_close(last_order.arrays, {"policy": weights(2, 3), "model": weights(7)})


def test_a_failed_reply_fails_the_round():
    with pytest.raises(FedunlearnError, match="a failed"):
        sampler_training(REPLIES | {"a": Error(2, "crash")}).run(weights(0, 0), 1)
