"""Whatever saves time or memory leaves the model as it is."""

import os
import threading
import weakref
from dataclasses import replace

import pytest
import torch

from client_app import pool
from fedunlearn import learning, prediction, training_steps, wire
from fedunlearn.errors import InputError
from fedunlearn.memory import BUDGET_VARIABLE
from fedunlearn.models.gcn import GCN
from fedunlearn.models.inputs import Inputs
from fedunlearn.steps import Parcel
from strategies import federation
from strategies.exchange import Exchange
from strategies.fedavg import FedAvg
from tests.banks import banks, model_in, trained
from tests.erasing import bank_with_words, request_file, sha256
from tests.experiments import SHORT, experiment, hashes
from tests.graphs import CPU, rng, small_graph
from tests.replies import scripted, weights


def life_cycle(folder):
    store = trained(folder, {name: bank_with_words(name) for name in "abcde"})
    found = [sha256(store)]
    how = {"method": "scrub", "settings": {"options": {"scrub": {"steps": 3}}}}
    store.forget(at="a", **how, **request_file(folder, "nodes", ["a-001", "a-002"]))
    return [*found, sha256(store), store.forget("e").model.sha256]


@pytest.fixture(scope="module")
def usual(tmp_path_factory, small_npz):
    settings = SHORT | {"dataset": small_npz}
    folder = tmp_path_factory.mktemp("usual")
    return life_cycle(folder), hashes(experiment(folder / "results", settings)), settings


WAYS = {
    "one client at a time": lambda patch: patch.setattr(federation, "IN_FLIGHT_BYTES", 1),
    "no cache": lambda patch: patch.setenv(BUDGET_VARIABLE, "0"),
    "one thread": lambda patch: patch.setattr(pool, "MAX_THREADS", 1),
    "five threads": lambda patch: (
        patch.setattr(os, "sched_getaffinity", lambda _: range(5)),
        patch.setattr(pool, "WORTH_A_THREAD_SECONDS", 1e-9),
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_models_are_the_same_with(way, usual, tmp_path, monkeypatch):
    WAYS[way](monkeypatch)
    assert life_cycle(tmp_path) == usual[0]
    assert hashes(experiment(tmp_path / "results", usual[2])) == usual[1]


@pytest.mark.parametrize(("gigabytes", "built"), [("1", 3), ("0.00002", 11), ("0", 15)])
def test_graphs_are_kept_between_rounds_as_far_as_the_budget_goes(
    gigabytes, built, tmp_path, monkeypatch
):
    monkeypatch.setenv(BUDGET_VARIABLE, gigabytes)
    monkeypatch.setattr("fedunlearn.member.holding.TableHolding.size", 15_000)
    calls, build = [], Inputs.of
    monkeypatch.setattr(Inputs, "of", lambda *given: calls.append(1) or build(*given))
    trained(tmp_path, banks("abc"))  # four rounds and the test
    assert len(calls) == built


def test_a_budget_that_is_no_number_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, "2GB")
    with pytest.raises(InputError, match=BUDGET_VARIABLE):
        trained(tmp_path, banks("a"))


def test_the_server_holds_only_a_few_updates_at_once(monkeypatch):
    monkeypatch.setattr(federation, "IN_FLIGHT_BYTES", 10_000)
    alive, most, check = weakref.WeakSet(), [], training_steps.check_update

    def counting(order, reply):
        check("model", order, reply)
        alive.add(reply.arrays["model"]["w"])
        most.append(len(alive))

    monkeypatch.setitem(vars(training_steps.train), "check", counting)
    clients = [f"{number:02}" for number in range(30)]

    def answer(client, *_):
        return Parcel({"model": weights(*[float(client)] * 1000)}, {"examples": 1})

    training = FedAvg(scripted(answer, clients), clients, steps=1, rate=0.1)
    assert training.run(weights(*[0.0] * 1000), 2)["w"][0] == pytest.approx(14.5)
    assert (len(most), max(most) <= 4) == (60, True)


def test_a_batch_of_small_replies_does_not_make_the_next_batch_large(monkeypatch):
    monkeypatch.setattr(federation, "IN_FLIGHT_BYTES", 10_000)
    clients, batches = [f"{number:02}" for number in range(30)], []

    def answer(client, header, order):
        return Parcel({"sums": weights(*[0.0] * (1 if "02" <= client < "10" else 1000))})

    asking, run = scripted(answer, clients), Exchange.run
    monkeypatch.setattr(
        Exchange, "run", lambda self, own: batches.append(len(own)) or run(self, own)
    )
    asking.ask(federation.Call(training_steps.describe, clients, reply_bytes=4000))
    assert batches == [2] * 15


def test_a_client_without_training_nodes_returns_a_copy():
    graph, start = small_graph(), GCN.initial(40, 8, 3, rng())
    inputs = Inputs.of(replace(graph, parts=0 * graph.parts), CPU)
    learning.train(GCN, start, inputs, steps=1, rate=0.1, rng=rng())["conv1.weight"].zero_()
    assert start["conv1.weight"].any()


class Spoiler(type(GCN)):
    """It notes its threads, and ruins the weights that it is given to score with."""

    threads = set()

    def logits(self, weights, inputs, rng=None):
        self.threads.add(threading.current_thread())
        logits = super().logits(weights, inputs, rng)
        if rng is None:
            weights["conv1.weight"].zero_()
        return logits


SPOILER = Spoiler()


def test_a_users_backbone_gets_copies_and_one_client_at_a_time(tmp_path, monkeypatch):
    WAYS["five threads"](monkeypatch)
    store = trained(tmp_path, banks("abc"), backbone=f"{__name__}:SPOILER")
    assert SPOILER.threads == {threading.current_thread()}
    assert model_in(store).weights["conv1.weight"].any()


def test_within_a_process_tensors_are_handed_over_as_they_are():
    whole = torch.arange(64.0).clone()
    parcel = Parcel({"group": {"whole": whole, "part": whole[1:]}})
    found = wire.unpack(wire.pack({"a": parcel}, in_process=True), "a").arrays["group"]
    assert found["whole"].data_ptr() == whole.data_ptr()
    assert (found["part"].data_ptr() % 64, found["part"].tolist()) == (0, whole[1:].tolist())


@pytest.mark.parametrize("limit", ["strategies.job.MAX_FIRST_LAYER", "fedunlearn.wire.MAX_BYTES"])
def test_too_large_a_model_or_message_is_refused_with_the_limit(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limit, 50)
    with pytest.raises(InputError, match="the limit is"):
        trained(tmp_path, banks("a"))


def test_large_sparse_features_reach_torch_geometric_as_a_sparse_tensor(tmp_path, monkeypatch):
    tables = bank_with_words("a")
    tables["features"] += [[f"a-{n:03}", f"rare {n // 2}", 1] for n in range(40)]
    store = trained(tmp_path, {"a": tables})
    dense = store.graph(tmp_path / "banks/a").x
    monkeypatch.setattr(prediction, "MAX_DENSE_CELLS", 10)
    sparse = store.graph(tmp_path / "banks/a").x
    assert (dense.is_sparse, sparse.is_sparse, sparse.to_dense().equal(dense)) == (
        False,
        True,
        True,
    )
