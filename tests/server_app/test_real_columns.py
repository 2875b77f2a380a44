"""Default settings on rare classes and useless edges, beside logistic regression written apart."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.generated_banks import banks
from benchmarks.real_columns import german_credit, measure
from fedunlearn import api
from tests.banks import bank as small_bank
from tests.banks import column, with_column, write_federation
from tests.graphs import rng
from tests.real_data import SHARED

STEPS = ("train", "forget")


def mostly_test_nodes(bank, seed):
    """So that the comparison is not left to a few of them."""
    parts = rng(seed).choice(["train", "val", "test"], len(bank.labels), p=[0.4, 0.15, 0.45])
    return replace(bank, parts=parts)


@pytest.fixture(scope="module")
def fraud(tmp_path_factory):
    drawn = [mostly_test_nodes(b, at) for at, b in enumerate(banks(rng(0), 5000, 0.01, rings=0.3))]
    folder = tmp_path_factory.mktemp("fraud")
    return drawn, folder, measure(drawn, folder)


@pytest.mark.parametrize("step", STEPS)
def test_a_class_of_one_percent_is_learnt(step, fraud):
    found = fraud[2]
    best = max(found[f"{step}: {model}"]["AP"] for model in ("pooled", "with neighbours"))
    assert found[step]["AP"] >= 0.9 * best
    assert found[step]["recall"] >= 0.5


def test_status_and_the_report_show_the_figures_of_the_predictions(fraud):
    drawn, folder, found = fraud
    status = (store := api.Store(folder / "store")).status()
    no, yes = status.quality.classes
    assert (yes.recall, yes.precision, status.accuracy) == pytest.approx(
        [found["forget"][key] for key in ("recall", "precision", "accuracy")]
    )
    assert yes.average_precision == pytest.approx(found["forget"]["AP"], abs=0.01)

    baseline, share = status.quality.baseline, yes.test_nodes / (no.test_nodes + yes.test_nodes)
    assert (baseline.accuracy, baseline.classes[1].average_precision) == pytest.approx(
        (1 - share, share)
    )
    assert [own.recall for own in baseline.classes] == [1, 0]
    store.report(folder / "report")
    for text in (str(status), (folder / "report/report.html").read_text()):
        assert f"{yes.recall:.3f} (0.000)" in text

    probabilities = store.predict(folder / "banks/bank-0").probabilities
    assert probabilities[:, 1].mean() == pytest.approx(drawn[0].labels.mean(), rel=0.5)


def test_edited_figures_do_not_verify(tmp_path):
    federation = write_federation(tmp_path / "banks", {"a": small_bank("a")})
    store = api.train(federation, tmp_path / "store", settings={"rounds": 1})
    content = json.loads((path := store.path / "store.json").read_text())
    content["quality"]["classes"][0]["recall"] = 0.987
    path.write_text(json.dumps(content))
    assert "figures by class" in store.verify().problems[0]


def test_one_rare_class_among_three_is_found(tmp_path):
    clients = {}
    for name in "abc":
        tables = small_bank(name, 3000)
        rare = np.arange(3000) % 100 == 1
        labels = np.where(rare, "fraud", np.where(np.arange(3000) % 3, "retail", "business"))
        signal = np.exp(2 * rng(ord(name)).normal(2 * rare)).round(2)
        nodes = with_column(tables["nodes"], "label", list(labels))
        clients[name] = tables | {"nodes": with_column(nodes, "amount", list(signal))}
    assert column(clients["a"]["nodes"], "label").count("fraud") == 30
    store = api.train(write_federation(tmp_path / "banks", clients), tmp_path / "store")
    for status in (store.status(), store.forget("c")):
        assert status.quality.classes[1].recall >= 0.6
        assert status.quality.classes[1].average_precision >= 0.1


def assert_no_worse_than_without_the_graph(runs):
    for step in STEPS:
        for key, margin in (("accuracy", 0.01), ("AUC", 0.02)):
            gaps = [run[step][key] - run[f"{step}: pooled"][key] for run in runs]
            assert np.mean(gaps) >= -margin


def test_useless_edges_do_no_harm(tmp_path):
    drawn = [mostly_test_nodes(own, at) for at, own in enumerate(banks(rng(0), 1000, 0.4))]
    assert_no_worse_than_without_the_graph([measure(drawn, tmp_path)])


def test_the_graph_of_german_credit_does_no_harm(tmp_path):
    if not (folder := SHARED / "data/tables/german_credit").exists():
        pytest.skip("the real table is not here")
    runs = [measure(german_credit(folder)(rng(seed)), tmp_path / str(seed)) for seed in range(5)]
    assert_no_worse_than_without_the_graph(runs)
