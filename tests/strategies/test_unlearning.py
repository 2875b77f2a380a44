import pytest
from torch.testing import assert_close

from fedunlearn.errors import FedunlearnError
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.privacy import Privacy
from fedunlearn.steps import Parcel
from strategies.methods.regen_dp import step_against
from strategies.request import Request
from strategies.unlearning import Unlearning
from tests.replies import scripted, trained, weights

REPLIES = {
    "a": trained(2, 0, examples=1),
    "b": Parcel({"update": weights(-2, 0)}),
    "c": trained(4, 2, examples=9),
    "d": Parcel({"update": weights(0, -4)}),
}


def unlearn(replies=REPLIES, **more):
    federation = scripted(replies, "abcd")
    request = Request("abcd", leavers="bd")
    strategy = Unlearning(federation, request, sampler=weights(5), options=RegenOptions(), **more)
    return strategy.run(weights(10, 10), Unlearning.ROUNDS), federation.grid.asked


def test_the_remaining_clients_are_asked_first_and_then_only_the_leavers():
    _, asked = unlearn()
    steps = [(client, header.step.partition(":")[2]) for client, header, _ in asked]
    assert steps == [("a", "train"), ("c", "train"), ("b", "unlearn"), ("d", "unlearn")]


def test_leavers_get_the_old_model_and_the_plain_mean_as_guide():
    _, asked = unlearn()
    expected = {"model": weights(10, 10), "guide": weights(3, 1), "policy": weights(5)}
    assert_close(asked[-1][2].arrays, expected)


def test_the_server_only_applies_the_mean_of_the_leavers_updates():
    model, _ = unlearn()
    assert_close(model, weights(9, 8))


def test_leavers_are_told_how_to_clip_and_noise():
    privacy = Privacy(epsilon=1, delta=1e-5, clip=0.5, noise_std=3.8, releases=1)
    _, asked = unlearn(privacy=privacy)
    assert Privacy(**asked[-1][2].values["privacy"]) == privacy


def test_a_silent_leaver_fails_the_request():
    with pytest.raises(FedunlearnError, match="no reply from d"):
        unlearn(REPLIES | {"d": None})


def test_the_servers_step_in_regen_dp_opposes_the_summed_updates():
    stepped = step_against(weights(10, 10), [weights(30, 0), weights(0, 40)], length=5)
    assert_close(stepped, weights(7, 6))
