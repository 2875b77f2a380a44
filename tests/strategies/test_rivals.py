"""What the server does in each rival method, with replies made by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from fedunlearn.catalog import METHODS
from fedunlearn.steps import Parcel
from fedunlearn.weights import add, scale
from strategies.fedavg import TrainingRound
from strategies.history import UpdateSums
from strategies.job import Job
from strategies.method import Past
from strategies.methods.federaser import UpdateLengths
from strategies.methods.pga import LastModels
from strategies.request import Request
from tests.replies import job_of, scripted, weights

REQUEST = Request("abc", leavers="b")
SHARES = {"a": 0.25, "b": 0.5, "c": 0.25}


def reply(group, arrays):
    return Parcel({group: arrays}, {"examples": 1})


def unchanged(client, header, order):
    return reply("model", order.arrays["model"])


def run(name, answer, model, kept=None, regen=None, settings=None, **options):
    options = {name: {k.replace("_", "-"): v for k, v in options.items()}, "regen": regen or {}}
    job = job_of(scripted(answer), options=options, **settings or {})
    outcome = METHODS.load(name).serve(name, job, REQUEST, Past(model, kept or {}))
    return outcome.model, job.federation.grid.asked


def history_of(kind, *rounds):
    history = kind()
    for sent, returned in rounds:
        history(TrainingRound(sent, dict(zip("abc", returned, strict=True)), SHARES))
    return {kind.name: history.finish(None, "abc", None)}


@pytest.fixture
def starts_at_zero(monkeypatch):
    monkeypatch.setattr(Job, "initial", lambda job, draw="": weights(0, 0))


def test_pga_starts_from_the_mean_of_the_others_last_models(starts_at_zero):
    def answer(client, header, order):
        return (
            Parcel({"update": weights(1, 0)}) if client == "b" else unchanged(client, header, order)
        )

    last = weights(2, 8), weights(10, 10), weights(4, 0)
    kept = history_of(LastModels, (weights(0, 0), last[::-1]), (weights(1, 1), last))
    model, asked = run("pga", answer, weights(6.5, 7), kept)
    assert_close(asked[0][2].arrays, {"model": weights(3, 4), "last": weights(10, 10)})
    assert asked[0][2].values["radius"] == pytest.approx(5 / math.sqrt(3))
    assert_close(model, weights(4, 4))
    assert [client for client, *_ in asked] == ["b", *"ac" * 2]


@pytest.mark.parametrize(
    ("name", "rounds"), [("sga-random", 4), ("sga-degree", 4), ("ewc-sga", 0), ("fedosd", 4)]
)
def test_a_method_whose_source_has_recovery_gets_regens_rounds_of_it(name, rounds):
    def answer(client, header, order):
        step = header.step.partition(":")[2]
        group = "update" if "ascend" in step else "gradient" if "gradient" in step else "model"
        return reply(group, weights(1, ord(client)))

    _, asked = run(name, answer, weights(1, 1), regen={"recovery-rounds": 4})
    recovering = [client for client, _, order in asked if order.values.get("purpose") == "recovery"]
    assert recovering == [*"ac" * rounds]


def test_noisy_gd_descends_at_the_remaining_clients_with_the_stated_noise():
    ones = {"w": torch.ones(100_000)}
    options = {"rounds": 1, "rate": 0.5, "decay": 0.2, "noise": 0.3}
    model, asked = run("noisy-gd", lambda *_: reply("gradient", ones), scale(ones, 5), **options)
    assert [client for client, *_ in asked] == ["a", "c"]
    assert float(model["w"].mean()) == pytest.approx(5 - 0.5 * (1 + 0.2 * 5), abs=0.01)
    assert float(model["w"].std()) == pytest.approx(math.sqrt(2 * 0.5) * 0.3, rel=0.02)


def test_noisy_gd_draws_new_noise_in_each_round_so_that_variances_add_up():
    zeros = {"w": torch.zeros(100_000)}
    options = {"rounds": 4, "rate": 0.5, "decay": 0, "noise": 0.3}
    model, _ = run("noisy-gd", lambda *_: reply("gradient", zeros), zeros, **options)
    assert float(model["w"].var()) == pytest.approx(4 * 0.3**2, rel=0.02)


def test_scrub_ascends_at_the_leaver_and_descends_only_at_the_others():
    def answer(client, header, order):
        (term,) = order.values["terms"]
        return Parcel({term: weights(1)}, {term: 1})

    _, asked = run("scrub", answer, weights(1), steps=2, ascents=1)
    terms = [(client, *order.values["terms"]) for client, _, order in asked]
    assert terms == [("b", "erased"), ("a", "kept"), ("c", "kept")]


def test_ulkd_subtracts_the_leavers_updates_and_distils_the_old_model_at_the_others():
    kept = history_of(
        UpdateSums,
        (weights(0), [weights(4), weights(2), weights(0)]),
        (weights(2), [weights(2), weights(8), weights(2)]),
    )
    model, asked = run("ulkd", unchanged, weights(5), kept, rounds=1)
    assert_close(model, weights(1))  # a's part is not rescaled
    assert [client for client, *_ in asked] == ["a", "c"]
    assert_close(asked[0][2].arrays["teacher"], weights(5))


def test_federaser_takes_new_directions_at_the_old_lengths(starts_at_zero):
    def answer(client, header, order):
        towards = {"a": weights(0.01, 0), "c": weights(0, -700)}[client]
        return reply("model", add(order.arrays["model"], towards))

    zero, leaver = weights(0, 0), weights(99, 99)
    kept = history_of(
        UpdateLengths,
        (zero, [weights(2, 0), leaver, weights(0, 4)]),
        (zero, [leaver] * 3),
        (zero, [weights(6, 8), leaver, weights(2, 0)]),
    )
    model, asked = run(
        "federaser", answer, leaver, kept, settings={"local_steps": 3}, interval=2, ratio=0.5
    )
    assert_close(model, weights(1 + 10 / 2, 2 - 2 / 2))
    assert [order.values["steps"] for *_, order in asked] == [2, 2]


def test_fedosd_moves_across_the_others_gradients_and_then_never_back():
    gradients = {"a": weights(1, 0, 0), "b": weights(5, 5, 5), "c": weights(1, 1, 0)}

    def answer(client, header, order):
        recovering = order.values.get("purpose") == "recovery"
        assert order.values.get("leaves", False) == (client == "b")
        return reply("gradient", weights(1, 0, -9) if recovering else gradients[client])

    options = {"rounds": 1, "step": 0.5, "recovery_step": 0.2}
    model, _ = run("fedosd", answer, weights(0, 0, 10), regen={"recovery-rounds": 1}, **options)
    assert_close(model, weights(-1, 0, 5))


@pytest.mark.parametrize(
    ("backbone", "first"),
    [
        ("gcn", {"conv1.weight"}),
        ("gcn-skip", {"conv1.weight", "own1.weight"}),
        ("sage", {"conv1.weight", "conv1.neighbours"}),
        ("gat", {"conv1.weight"}),
        ("sgc", {"conv.weight"}),
    ],
)
def test_not_negates_the_first_layers_weights_and_nothing_else(backbone, first):
    settings = {"backbone": backbone, "hidden": 8, "features": 8, "classes": 8}
    old = {k: v + 1 for k, v in job_of(scripted(unchanged), **settings).initial().items()}
    model, asked = run("not", unchanged, old, settings=settings, regen={"recovery-rounds": 3})
    assert_close(model, {k: -v if k in first else v for k, v in old.items()})
    assert [client for client, *_ in asked] == [*"ac" * 3]
