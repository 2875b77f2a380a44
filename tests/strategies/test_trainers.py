import math

import torch
from torch.testing import assert_close

from fedunlearn import fedpub, learning
from fedunlearn.models.gcn import GCN
from fedunlearn.personal import mean_over, own_part, shared_part
from fedunlearn.randomness import Dice
from fedunlearn.simulation.clients import SimulatedHolding
from fedunlearn.steps import Client, Parcel
from fedunlearn.weights import add, norm
from strategies.fedpub import FedPub
from tests.graphs import CPU, fitted, rng, small_graph
from tests.replies import scripted, weights

INPUTS, MODEL = fitted(small_graph())


def test_fedprox_holds_a_client_near_the_model_that_it_was_sent_but_not_in_one_step():
    start = GCN.initial(40, 16, 3, rng())

    def moved(steps, proximal):
        schedule = {"steps": steps, "rate": 0.01, "rng": rng(), "proximal": proximal}
        return norm(add(learning.train(GCN, start, INPUTS, **schedule), start, -1))

    assert moved(30, 0) > 1.1 * moved(30, 0.01) > 5 * moved(30, 1)
    assert moved(1, 0) == moved(1, 1)


def test_fedpub_mixes_models_by_similarity_and_masks_not_at_all():
    def matrix(value):
        return {"w": torch.tensor([[float(value)]])}

    sent = {"a": (1, 2, (1, 0)), "b": (3, 1, (7, 0)), "c": (100, 1e-4, (0, 1))}

    def answer(client, header, order):
        model, mask, embedding = sent[client]
        arrays = {"model": matrix(model), "mask": matrix(mask)}
        return Parcel(arrays | {"embedding": {"mean": weights(*embedding)["w"]}}, {"examples": 1})

    federation = scripted(answer, nodes=dict.fromkeys("abc", 1))
    model = FedPub(federation, "abc", steps=1, rate=0.1).run(matrix(0), 2)

    alike = (math.exp(5) * (1 + 3) + 100) / (2 * math.exp(5) + 1)
    second_round = {client: order.arrays for client, _, order in federation.grid.asked[3:]}
    assert_close(second_round["a"], {"model": matrix(alike), "mask": matrix(2)})
    assert float(second_round["c"]["model"]["w"]) > 98
    own = [own_part(model, client) for client in "abc"]
    assert_close(own, [matrix(2 * alike), matrix(alike), matrix(0)])  # c's mask is pruned
    assert_close(shared_part(model), matrix(alike))
    assert_close(mean_over(model, "bc"), matrix(alike / 2))


def test_a_fedpub_client_trains_its_mask_and_embeds_the_same_random_graph_as_the_others():
    def reply_of(name, rate):
        client = Client(SimulatedHolding(INPUTS, None, None), GCN, Dice(3, name, len(name)))
        values = {"steps": 2, "rate": rate, "purpose": "", "validate": False}
        order = Parcel({"model": MODEL, "mask": fedpub.new_mask(MODEL)}, values)
        return fedpub.train_masked.run(client, order).arrays

    expected = GCN.logits(MODEL, fedpub.random_graph(3, 40, CPU)).mean(dim=0)
    for name in ("a", "bb"):
        assert_close(reply_of(name, 0.0)["embedding"]["mean"], expected)
    assert all(mask.std() > 0.01 for mask in reply_of("a", 0.05)["mask"].values())


def test_fedpubs_random_graph_has_five_separate_blocks():
    source, target = fedpub.random_graph(0, 8, CPU).edge_index
    assert (source // 100 == target // 100).all()
    assert 0.09 < len(source) / (500 * 99) < 0.11
