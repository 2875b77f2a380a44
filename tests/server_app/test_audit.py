import json
import shlex
import shutil
from datetime import date

import numpy as np
import pytest
from scipy import sparse

from benchmarks.memorised import memorised
from fedunlearn import api, wire
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.graphs.graph import Graph
from fedunlearn.store.manifest import read_manifest
from tests.banks import bank, banks, column, files_in, trained, with_column, write_client
from tests.experiments import experiment
from tests.graphs import rng, save_npz
from tests.memorising import LEAVER
from tests.sites import HASTY, Sites


@pytest.fixture
def store(memorising, tmp_path):
    tables = shutil.copytree(memorising.status().federation, tmp_path / "tables")
    return api.Store(shutil.copytree(memorising.path, tmp_path / "my store"), federation=tables)


def audit_of(store):
    return read_manifest(store.path).latest.audit


def test_a_leak_is_found_and_its_remedy_works_once_the_client_is_gone(store, tmp_path, capsys):
    command = ["forget", str(store.path), "--federation", str(tmp_path / "tables"), "--yes"]
    assert main([*command, "--client", LEAVER, "--method", "recovery", "--audit"]) == 0
    status, membership = store.status(), audit_of(store).tests[0]
    assert status.requests[0].verdict == "leak found"
    assert status.remedy in capsys.readouterr().out
    flagged = {role: measure.flagged for role, measure in membership.models.items()}
    assert flagged == {"new": True, "old": True, "recovery": True, "retraining": False}

    shutil.rmtree(tmp_path / "tables" / LEAVER)
    assert store.forget("client-1", method="recovery").remedy == status.remedy
    assert main(shlex.split(status.remedy)[1:]) == 0
    assert (store.status().residue, store.status().remedy) == ([], None)


@pytest.mark.parametrize("method", ["rebuild", "retrain"])
def test_an_exact_model_passes_and_the_audit_changes_nothing_of_it(method, store, tmp_path):
    plain = api.Store(shutil.copytree(store.path, tmp_path / "plain"))
    audited, expected = (
        store.forget(LEAVER, method=method, audit=True),
        plain.forget(LEAVER, method=method),
    )
    assert [status.requests[0].verdict for status in (audited, expected)] == ["no leak found", None]
    assert audited.requests[0].rounds == expected.requests[0].rounds
    kept, wanted = files_in(store.path), files_in(plain.path)
    assert kept.keys() == wanted.keys()
    assert [name for name in kept if kept[name] != wanted[name]] == ["store.json"]


def test_an_audit_without_the_leaver_is_refused_beforehand(store, tmp_path):
    shutil.rmtree(tmp_path / "tables" / LEAVER)
    before = files_in(store.path)
    with pytest.raises(InputError, match="An audit needs the leavers"):
        store.forget(LEAVER, audit=True)
    assert files_in(store.path) == before


def test_what_only_the_leaver_had_does_not_stop_its_audit(tmp_path):
    clients = banks("abc", size=150)
    nodes = clients["c"]["nodes"]
    labels = ["own" if at % 5 == 0 else label for at, label in enumerate(column(nodes, "label"))]
    clients["c"]["nodes"] = with_column(
        with_column(nodes, "label", labels), "region", lambda at: "east"
    )
    store = trained(tmp_path, clients)
    store.forget("c", audit=True)
    membership = audit_of(store).tests[0]
    assert (membership.trained_on + membership.held_out, len(membership.models)) == (120, 4)


def test_a_verdict_names_the_leavers_that_it_covers_less_or_not_at_all(tmp_path):
    store = trained(tmp_path, banks("abc", size=100) | {"d": bank("d", 20)})
    write_client(tmp_path / "banks/c", bank("c", 150))
    store.forget(["c", "d"], audit=True)
    assert (audit_of(store).untested, audit_of(store).changed) == (["d"], ["c"])
    assert "to test: d. The tables of c have changed" in audit_of(store).meaning
    with pytest.raises(InputError, match="no request is waiting"):
        store.resume(reference="too late")


def audit_messages(node):
    orders = [m for m in node.received if wire.unpack_header(m.content).step.endswith("examine")]
    return [wire.unpack(order.content, "order") for order in orders]


def test_a_small_leaver_sends_no_histogram_and_learns_no_method(tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("ab", size=100) | {"c": bank("c", 20)}, monkeypatch)
    store, replies = sites.train(), []
    sites["c"].fault = lambda message, answer: replies.append(answer(message)) or replies[-1]
    store.forget("c", method="retrain", audit=True)
    assert audit_of(store).verdict == "inconclusive"
    assert "too few nodes" in audit_of(store).meaning
    sent = wire.unpack(replies[-1].content, "c").values
    assert [(sums["histograms"], sums["lead"]) for sums in sent.values()] == [([], [])] * 2
    (order,) = audit_messages(sites["c"])
    assert (list(order.arrays), list(order.values)) == (
        list("01234"),
        ["schemas", "reads", "histograms"],
    )
    assert sites["c"].files == ["model.safetensors"]


def test_the_controls_are_neither_each_other_nor_the_retrained_model(tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("abc"), monkeypatch)
    sites.train().forget("c", method="retrain", audit=True)
    (order,) = audit_messages(sites["c"])
    assert len({own["conv1.weight"].numpy().tobytes() for own in order.arrays.values()}) == 5


def test_a_pending_request_keeps_its_audit_until_that_is_called_off(tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("abc", size=100), monkeypatch)
    store = sites.train()
    sites["c"].die_at("examine")
    with pytest.raises(FedunlearnError, match=r"no reply from c(?s:.*)--no-audit(?s:.*)pending"):
        store.forget("c", audit=True, reference="case 7", received="31 March 2026", settings=HASTY)
    with pytest.raises(FedunlearnError, match="An audit needs the leavers"):
        store.resume()
    assert main(["forget", str(store.path), "--resume", "--no-audit", "--yes"]) == 0
    (request,) = store.report(tmp_path / "report").requests
    assert (request.state, request.verdict) == ("done", None)
    assert (request.reference, request.received) == ("case 7", date(2026, 3, 31))
    with pytest.raises(InputError, match="has left already"):
        store.forget("c", method="retrain", audit=True)


def test_a_deployment_gives_the_inline_engines_audit(tmp_path, monkeypatch):
    clients = banks("abc", size=100)
    stores = Sites(tmp_path, clients, monkeypatch).train(), trained(tmp_path / "inline", clients)
    for store in stores:
        store.forget("c", audit=True)
    assert audit_of(stores[0]).tests[0].models
    assert audit_of(stores[0]) == audit_of(stores[1])


def nothing_to_memorise(nodes, random):
    """All nodes of a class are alike."""
    labels = np.arange(nodes) % 3
    edges = np.array([np.arange(nodes), (np.arange(nodes) + 3) % nodes])
    return Graph.from_edges(sparse.csr_array(np.eye(3)[labels]), edges, labels)


@pytest.mark.parametrize(
    ("draw", "verdicts"),
    [
        (memorised, ["leak found", "leak found", "no leak found", "no leak found"]),
        (nothing_to_memorise, ["inconclusive"] * 4),
    ],
)
def test_an_experiment_gives_each_row_its_verdict(draw, verdicts, tmp_path, capsys):
    dataset = save_npz(tmp_path / "graph.npz", draw(600, rng()))
    settings = {"dataset": dataset, "methods": "none,recovery,retrain,rebuild", "seeds": 0}
    settings |= {"clients": 3, "leavers": 1, "rounds": 15}
    rows = experiment(tmp_path, settings | {"audit": "true"})["rows"]
    assert [row["verdict"] for row in rows] == verdicts
    assert f"| {verdicts[0]} (1)" in capsys.readouterr().out
    assert (rows[0]["membership_auc"] > 0.65) == (draw is memorised)
    for row, plain in zip(rows, experiment(tmp_path, settings)["rows"], strict=True):
        assert all(row[key] == plain[key] for key in ("model_sha256", "rounds", "bytes"))
    assert "verdict" not in json.dumps(plain)
