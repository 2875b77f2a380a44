import csv
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.graphs.npz import read_npz
from fedunlearn.settings import SplitSettings
from fedunlearn.simulation.scenario import deal
from tests.banks import (
    bank,
    banks,
    column,
    files_in,
    graph_of,
    text,
    trained,
    understand,
    with_cell,
    with_column,
    write_client,
    write_federation,
)
from tests.graphs import save_npz, small_graph


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, answer=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        capsys.readouterr()
        return (main(shlex.split(line)), *capsys.readouterr())

    return call


def rows_of(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def test_check_counts_nodes_edges_and_labels(run, tmp_path):
    edges = [
        ["source", "target"],
        ["a-000", "a-001"],
        ["a-001", "a-000"],
        ["a-002", "a-002"],
        ["a-003", "x"],
    ]
    nodes = with_cell(bank("a")["nodes"], 0, "label", "")
    write_federation(tmp_path / "banks", {"a": {"nodes": nodes, "edges": edges}})
    status, out, _ = run("check banks --json")
    report = json.loads(out)
    assert (status, report["clients"]) == (0, {"a": {"nodes": 40, "edges": 1, "labelled": 39}})
    assert report["classes"] == ["business", "fraud", "retail"]
    assert "1 edge left out" in run("check banks")[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("train nowhere --store new", "is not a folder"),
        ("train banks/a --store new", "has no clients"),
        ("train faulty --store new", "line 2, column 'x0' holds '12 kg'"),
        ("train alike --store new", "two classes at least"),
        ("train banks --store new --ignore-column regoin", "'regoin': no client has"),
        ("train banks --store new --set round=3", "Did you mean 'rounds'"),
        ("train banks --store new --set keep=all", "Choose from: sampler, updates"),
        ("train banks --store banks/new", "inside the federation's folder"),
        ("train banks --store store", "never overwrites"),
        ("train banks --store faulty", "not an empty folder"),
        ("example --out banks", "not an empty folder"),
        ("status banks", "is not a store"),
        ("forget banks --client a --yes", "is not a store"),
        ("forget store --client a", "--yes answers"),
        ("predict store banks --out new", "is a federation"),
        ("predict store faulty/a --out new", "holds '12 kg'"),
        ("predict store narrow --out new", "needs the columns 'amount'"),
        ("predict store banks/a --out banks/a/nodes.csv", "a client's table"),
        ("predict store banks/a --out store/store.json", "in the store"),
        ("predict store banks/a --out nowhere/new", "a folder that exists"),
    ],
)
def test_a_mistake_gets_status_2_and_changes_nothing(call, message, run, tmp_path):
    trained(tmp_path, banks("ab"))
    nodes = bank("a")["nodes"]
    write_client(tmp_path / "faulty/a", bank("a") | {"nodes": with_cell(nodes, 0, "x0", "12 kg")})
    write_client(
        tmp_path / "alike/a", bank("a") | {"nodes": with_column(nodes, "label", ["x"] * 40)}
    )
    write_client(tmp_path / "narrow", bank("a") | {"nodes": [row[:-1] for row in nodes]})
    before = files_in(tmp_path)
    status, out, err = run(call)
    assert (status, out) == (2, "")
    assert message in err
    assert files_in(tmp_path) == before
    assert not list(tmp_path.rglob("*new*"))


def test_forget_asks_first(run, tmp_path):
    store = trained(tmp_path, banks())
    assert "This is exact" in run("forget store --client c --dry-run")[1]
    assert run("forget store --client c", "no\n")[0] == 1
    assert store.status().requests == []
    assert run("forget store --client c --client b", "Y\n")[0] == 0
    assert run("forget store --resume")[0] == 0

    status = json.loads(run("status store --json")[1])
    assert (status["format"], status["clients"]) == (4, ["a"])
    assert Path(status["model"]["path"]).is_file()
    expected = {
        "id": 1,
        "kind": "client",
        "state": "done",
        "method": "rebuild",
        "guarantee": "exact",
    }
    assert expected.items() <= status["requests"][0].items()


def test_predictions_follow_the_inputs_order_and_need_no_labels(run, tmp_path):
    clients = banks("ab", 90)
    for tables in clients.values():
        tables["nodes"] = text(tables["nodes"]).replace("id,label", "Account,Kind")
    write_federation(tmp_path / "banks", clients)
    assert run("train banks --store store --id-column account --label-column kind")[0] == 0

    header, *rows = bank("new", 90)["nodes"]
    nodes = [["account", *header[2:], "notes"], *([r[0], *r[2:], "x@y.z"] for r in rows[::-1])]
    write_client(
        tmp_path / "new", bank("new", 90) | {"nodes": with_cell(nodes, 0, "region", "east")}
    )
    status, _, err = run("predict store new --out out.csv --probabilities")
    assert (status, "1 cell with a category that the model does not know" in err) == (0, True)
    out = rows_of("out.csv")
    assert out[0] == ["id", "label", "p_business", "p_fraud", "p_retail"]
    assert column(out, "id") == column(nodes, "account")
    assert (
        np.mean([found[1] == row[1] for found, row in zip(out[1:], rows[::-1], strict=True)]) > 0.85
    )
    np.testing.assert_allclose(np.array(out)[1:, 2:].astype(float).sum(axis=1), 1, atol=1e-5)


def test_a_label_that_looks_like_a_formula_stays_text(run, tmp_path):
    nodes = text(bank("a", 90)["nodes"]).replace("fraud", "=1+1").replace("retail", "-1")
    api.train(
        write_federation(tmp_path / "banks", {"a": bank("a", 90) | {"nodes": nodes}}), "store"
    )
    run("predict store banks/a --out out.csv")
    assert set(column(rows_of("out.csv"), "label")) == {"'=1+1", "-1", "business"}


@pytest.mark.parametrize("features", [20, 200])
def test_split_writes_the_graphs_of_an_experiment(features, run, tmp_path):
    path = save_npz(tmp_path / "g.npz", small_graph(300, features))
    assert run("split g.npz --out fed --set clients=3 --set seed=4")[0] == 0
    agreement, tables = understand(tmp_path / "fed")
    for name, share in deal(read_npz(path), SplitSettings.parse({"clients": 3}), 4).items():
        order = [tables[name].nodes.index[str(node)] for node in share.nodes]
        graph = graph_of(tables[name], agreement.schema).subgraph(order)
        assert (graph.adjacency != share.graph.adjacency).nnz == 0
        assert (graph.features.sign() != share.graph.features).nnz == 0
        assert (list(graph.labels), list(graph.parts)) == (
            list(share.graph.labels),
            list(share.graph.parts),
        )
