import json
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from fedunlearn.cli.main import main
from fedunlearn.models.gcn import GCN
from fedunlearn.speed import baseline, gpu, watching
from tests.banks import banks, trained
from tests.experiments import results_in, set_options
from tests.graphs import CPU, rng, small_graph, without_dropout


def test_the_baseline_and_our_round_do_the_same_work(monkeypatch):
    without_dropout(monkeypatch)
    monkeypatch.setattr(baseline, "dropout", lambda hidden, *_: hidden)
    graphs, start = (
        [small_graph(size, seed=size) for size in (60, 150)],
        GCN.initial(40, 8, 3, rng()),
    )
    theirs = baseline.Baseline([baseline.as_data(own, CPU) for own in graphs], start, 3, 0.01)
    theirs.pick_threads(cores=2)  # which must leave no trace
    theirs.round()
    ours = gpu.our_round(graphs, start, CPU)()
    assert_close(baseline.Network(ours).state_dict(), theirs._model.state_dict(), atol=1e-4, rtol=0)


def test_bench_speed_trains_both_to_the_same_accuracy(small_npz, tmp_path):
    settings = {"dataset": small_npz, "clients": 2, "rounds": 12, "out": tmp_path}
    assert main(["bench", "speed", *set_options(settings)]) == 0
    (row,) = results_in(tmp_path)["rows"]
    assert row["accuracy"] == pytest.approx(row["baseline_accuracy"], abs=0.05)
    assert row["accuracy"] > 0.8
    assert row["times_faster"] == pytest.approx(row["baseline_ms"] / row["ours_ms"])
    assert row["share_in_products"] > 0
    assert main(["bench", "scale", "--out", str(tmp_path)]) == 2


def test_bench_scale_trains_and_forgets_from_parquet(tmp_path):
    settings = {"nodes": 3000, "edges": 30_000, "features": 20, "clients": 3, "out": tmp_path}
    assert main(["bench", "scale", "--grid", "life-cycle", *set_options(settings)]) == 0
    rows = results_in(tmp_path)["rows"]
    assert [(row["command"], row["accuracy"] > 0.8) for row in rows] == [
        ("train", True),
        ("forget", True),
    ]


def test_help_and_status_import_nothing_heavy(tmp_path):
    store = trained(tmp_path, banks("a"))
    for words in (["--help"], ["status", store.path], ["status", store.path, "--json"]):
        imported = watching.imports(*words)
        assert "fedunlearn" in imported
        assert not imported & {"torch", "flwr", "ray", "scipy", "duckdb", "numpy"}


def test_the_gpu_check_needs_no_flower_ray_or_pydantic():
    blocked = ["flwr", "ray", "pydantic", "duckdb", "safetensors", "platformdirs", "pymetis"]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({json.dumps(blocked)})); "
        "runpy.run_module('fedunlearn.speed.gpu', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "--nodes=40", f"--device={device}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("agrees")) == (0, 10), done.stderr


def test_the_gpu_check_can_fail(monkeypatch):
    drawn = iter([1.0, 1.01])
    monkeypatch.setattr(gpu, "results", lambda *_: {"logits": {"all": torch.tensor([next(drawn)])}})
    assert not gpu.agrees("gcn", None, CPU)
