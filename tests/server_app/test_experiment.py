import json
from dataclasses import replace

import pytest
from matplotlib.image import imread

from client_app.app import app as client_app
from fedunlearn.cli.main import main
from fedunlearn.engines.inline import InlineGrid
from fedunlearn.offline import data_folder
from fedunlearn.simulation import clients as simulation
from fedunlearn.simulation import scenario
from server_app.app import app as server_app
from tests.experiments import SHORT, experiment, hashes, results_in, set_options

METHODS = ["none", "retrain", "retrain-early", "rebuild", "recovery", "regen", "regen-dp"]


def by_method(results):
    return {row["method"]: row for row in results["rows"]}


@pytest.fixture(scope="module")
def short(small_npz):
    return SHORT | {"dataset": small_npz}


@pytest.fixture(scope="module")
def reference(short, tmp_path_factory):
    return experiment(tmp_path_factory.mktemp("reference"), short)


@pytest.mark.parametrize("dataset", ["demo", "cora"])
def test_with_default_settings_regen_removes_a_backdoor_that_recovery_leaves(
    dataset, tmp_path, capsys
):
    if dataset == "cora" and not (data_folder() / "Cora/raw").exists():
        pytest.skip("Cora has not been downloaded")
    rows = by_method(experiment(tmp_path, {"dataset": dataset, "seeds": 0}))

    assert list(rows) == METHODS
    assert rows["none"]["asr"] > 0.8
    assert rows["none"]["accuracy"] > 0.75
    for method in ("retrain", "retrain-early", "rebuild", "regen", "regen-dp"):
        assert rows[method]["asr"] < 0.15 < 0.4 < rows["recovery"]["asr"]
        assert rows[method]["accuracy"] > rows["none"]["accuracy"] - 0.07
    assert rows["retrain-early"]["rounds"] < rows["retrain"]["rounds"] == 50
    assert rows["rebuild"]["rounds"] <= 10
    assert rows["rebuild"]["accuracy"] > rows["retrain-early"]["accuracy"] - 0.02
    assert "| regen-dp " in capsys.readouterr().out
    assert imread(tmp_path / "tradeoff.png").std() > 0


def test_rows_count_what_each_method_needs(reference):
    rows = by_method(reference)
    rounds = [rows[method]["rounds"] for method in METHODS if method != "rebuild"]
    assert rounds == [4, 4, 4, 2, 4, 7]
    assert [method for method in METHODS if rows[method]["prepare_seconds"]] == METHODS[-2:]
    model_bytes = 4 * (40 * 64 + 64 + 64 * 3 + 3)
    assert rows["retrain"]["bytes"] == pytest.approx(4 * 3 * 2 * model_bytes, rel=0.01)
    noise_std = pytest.approx(2 * 0.001 * 3.79, rel=0.005)
    dp = {"epsilon": 1, "delta": 1e-5, "clip": 0.001, "noise_std": noise_std, "releases": 1}
    assert rows["regen-dp"]["dp"] == dp
    assert len(set(hashes(reference).values())) == len(METHODS)


def test_a_result_does_not_depend_on_what_else_runs(short, reference, tmp_path):
    others = experiment(tmp_path, short | {"seeds": "1,0", "methods": "regen-dp,retrain"})
    for method in ("regen-dp", "retrain"):
        assert (
            hashes(others)[0, method] == hashes(reference)[0, method] != hashes(others)[1, method]
        )


@pytest.mark.parametrize("nodes", [2, 7])
def test_a_result_does_not_depend_on_the_number_of_nodes(nodes, short, reference, tmp_path):
    config = short | {"dataset": str(short["dataset"]), "out": str(tmp_path)}
    grid = InlineGrid(client_app, config, nodes)
    server_app(grid, grid.server_context)
    assert hashes(results_in(tmp_path)) == hashes(reference)


def test_only_the_exact_methods_ignore_the_leavers_data(short, reference, tmp_path, monkeypatch):
    def with_other_leavers(graph, settings, seed):
        roles = scenario.cast_leavers(graph, settings, seed)
        for name in scenario.leaver_names(settings, seed):
            own = roles[name].graph
            roles[name] = replace(roles[name], graph=replace(own, features=own.features * 2))
        return roles

    monkeypatch.setattr(simulation, "cast_leavers", with_other_leavers)
    changed = by_method(experiment(tmp_path, short))
    for method, row in by_method(reference).items():
        same = changed[method]["model_sha256"] == row["model_sha256"]
        assert same == (row["guarantee"] == "exact"), method


def test_without_its_ascent_regen_is_exactly_recovery(short, tmp_path):
    options = json.dumps({"regen": {"ascent-steps": 0, "sampler-rounds": 1}})
    rows = by_method(
        experiment(tmp_path, short | {"options": options, "methods": "regen,recovery"})
    )
    assert rows["regen"]["model_sha256"] == rows["recovery"]["model_sha256"]


@pytest.mark.parametrize(
    "variant",
    [
        {"protocol": "paper"},
        {"backbone": "gcn-skip", "trainer": "fedadam"},
        {"partition": "louvain"},
        {"overlap": 0},
    ],
)
def test_other_settings_give_other_models(variant, short, reference, tmp_path):
    changed = experiment(tmp_path, short | variant)
    assert list(by_method(changed)) == METHODS
    assert not set(hashes(changed).values()) & set(hashes(reference).values())


@pytest.mark.parametrize("rate", ["prompt-rate", "sampler-rate"])
def test_a_method_that_diverges_fails_alone_and_gets_no_row(rate, short, tmp_path, capsys):
    options = json.dumps({"regen": {rate: 1e38, "sampler-rounds": 3}})
    settings = short | {"options": options, "methods": "regen,retrain", "out": tmp_path}
    assert main(["experiment", *set_options(settings)]) == 1

    results = results_in(tmp_path)
    assert list(by_method(results)) == ["retrain"]
    assert [failure["method"] for failure in results["failures"]] == ["regen"]
    assert "error: no result for regen, seed 0" in capsys.readouterr().err


def test_a_method_from_outside_the_package_runs_its_own_step(short, tmp_path):
    results = experiment(tmp_path, short | {"methods": "benchmarks.sampler_reward:METHOD"})
    assert all(-1 <= reward <= 1 for reward in results["rows"][0]["reward"].values())
    assert results["rows"][0]["rounds"] == 2
