import torch
from torch.testing import assert_close

from fedunlearn.learning import WEIGHT_DECAY
from fedunlearn.steps import Parcel
from strategies.fedadam import FedAdam
from strategies.history import UpdateSums
from tests.replies import scripted, weights

# Each client's loss is ½‖w - centre‖².
CENTRES, SIZES = {"a": weights(4, -1), "b": weights(0, 2)}, {"a": 1, "b": 3}


def answer(client, header, order):
    gradient = {"w": order.arrays["model"]["w"] - CENTRES[client]["w"]}
    return Parcel({"gradient": gradient}, {"examples": SIZES[client]})


def test_it_is_torchs_adam_on_the_pooled_loss():
    pooled = torch.tensor([0.5, -3.0], requires_grad=True)
    optimiser = torch.optim.Adam([pooled], 0.1, weight_decay=WEIGHT_DECAY)
    for _ in range(25):
        optimiser.zero_grad()
        sum(SIZES[c] / 8 * (pooled - CENTRES[c]["w"]).square().sum() for c in "ab").backward()
        optimiser.step()
    strategy = FedAdam(scripted(answer), "ab", steps=1, rate=0.1)
    for _ in range(2):  # a second run starts with no memory of the first
        assert_close(strategy.run(weights(0.5, -3), 25)["w"], pooled.detach())


def test_each_clients_update_is_its_part_of_the_servers_step():
    sums = UpdateSums()
    strategy = FedAdam(scripted(answer), "ab", steps=1, rate=0.05, watchers=[sums.watch])
    end = strategy.run(weights(0, 0), 1)["w"]
    kept = sums.finish(None, "ab", {})
    assert_close(kept["a"], weights(0.05, -0.01))
    assert_close(kept["a"]["w"] + kept["b"]["w"], end)
