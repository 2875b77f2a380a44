import pytest
from flwr.app import Error
from flwr.serverapp.strategy import Strategy
from torch.testing import assert_close

from fedunlearn import wire
from fedunlearn.errors import FedunlearnError
from strategies.fedavg import FedAvg
from strategies.history import UpdateSums
from strategies.stopping import Patience
from tests.replies import scripted, trained, weights

REPLIES = {"a": trained(4, 0, examples=1), "b": trained(0, 8, examples=3)}


def fedavg(answer, clients="ab", **more):
    return FedAvg(scripted(answer), list(clients), steps=3, rate=0.01, **more)


def test_models_count_by_their_training_nodes():
    assert_close(fedavg(REPLIES).run(weights(0, 0), 1), weights(1, 6))


def test_a_client_without_training_nodes_has_no_vote():
    strategy = fedavg(REPLIES | {"c": trained(99, 99, examples=0)}, "abc")
    assert_close(strategy.run(weights(0, 0), 1), weights(1, 6))


def test_each_round_starts_from_the_last():
    strategy = fedavg(lambda client, header, order: trained(order.arrays["model"]["w"][0] + 1))
    assert_close(strategy.run(weights(0), 4), weights(4))


def test_flowers_own_loop_can_run_it():
    strategy = fedavg(REPLIES)
    assert isinstance(strategy, Strategy)
    result = strategy.start(strategy.federation.grid, wire.pack_weights(weights(0, 0)), 2)
    assert_close(wire.unpack_weights(result.arrays), weights(1, 6))


@pytest.mark.parametrize("failure", [Error(2, "out of memory"), None])
def test_a_failed_reply_fails_the_round(failure):
    with pytest.raises(FedunlearnError, match=r"\bb\b"):
        fedavg(REPLIES | {"b": failure}).run(weights(0, 0), 1)


def test_flowers_own_loop_does_not_go_on_without_a_silent_client():
    strategy = fedavg(REPLIES | {"b": None})
    with pytest.raises(FedunlearnError, match="no reply from b"):
        strategy.start(strategy.federation.grid, wire.pack_weights(weights(0, 0)), 1, timeout=0.05)


def test_update_sums_add_up_to_the_models_whole_move():
    sums = UpdateSums()
    fedavg(REPLIES, watchers=[sums.watch]).run(weights(0, 0), 2)
    kept = sums.finish(None, [], {})
    assert_close(kept["a"], weights(4 / 4 + 3 / 4, 0 - 6 / 4))
    assert_close(kept["a"]["w"] + kept["b"]["w"], weights(1, 6)["w"])


def stop_on(correct, losses, patience=2, **more):
    """The model sent in round r is r - 1. Returns the one kept, and the rounds run."""

    def answer(client, header, order):
        at = header.round - 1
        sums = {"nodes": 10, "correct": correct[at], "loss": losses[at]}
        return trained(header.round, validation=sums)

    strategy = fedavg(answer, "a", validate=True)
    kept = strategy.run(weights(0), len(correct), Patience(patience, **more))
    return kept["w"].item(), len(strategy.federation.grid.asked)


def test_early_stopping_keeps_the_model_that_was_validated_best():
    assert stop_on([1, 7, 5, 6, 9, 9], [9] * 6) == (1, 4)


def test_a_falling_loss_carries_training_over_a_flat_accuracy():
    assert stop_on([3, 3, 3, 3, 8, 8, 8, 8], [9, 8, 7, 6, 5, 5, 5, 5]) == (4, 7)


def test_in_haste_a_loss_that_has_halved_no_longer_counts():
    correct, losses = [3, 3, 3, 8, 7, 7, 7, 7], [20, 15, 12, 9, 8, 7, 6, 5]
    assert stop_on(correct, losses) == (3, 8)
    assert stop_on(correct, losses, hasty=True) == (3, 6)
