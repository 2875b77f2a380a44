import csv
import json
import math
import shutil
import sys
from collections import Counter

import pytest
import tomli_w
from matplotlib.image import imread

from fedunlearn.cli.main import main
from fedunlearn.options import Options
from fedunlearn.steps import Step
from fedunlearn.weights import scale
from server_app.contest import Contest
from strategies.federation import Call
from strategies.history import History, Sampler
from strategies.job import Job
from strategies.method import Method, Outcome
from strategies.recovery import recover
from tests.experiments import SHORT, experiment, hashes, results_in, set_options

SETTINGS = SHORT | {"methods": "none,retrain,recovery,regen", "seeds": "0,1"}
GRIDS = {
    "tokens": {"options": {"regen": {"tokens": [2, 5]}}},
    "schedule": {"rounds": [4, 6]},
}


@pytest.fixture
def bench(small_npz, tmp_path):
    def run(grids=GRIDS, status=0, **given):
        suite = {"settings": SETTINGS | {"dataset": str(small_npz)}, "grids": grids}
        (tmp_path / "suite.toml").write_text(tomli_w.dumps(suite))
        call = ["bench", str(tmp_path / "suite.toml"), "--out", str(tmp_path / "out")]
        assert main([*call, *set_options(given)]) == status
        return results_in(tmp_path / "out") if (tmp_path / "out/results.json").exists() else None

    return run


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def counting(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update([name]) or real(*a, **k))

    counting(Job, "train")
    counting(Sampler, "finish")
    return counts


def test_a_suite_trains_no_model_twice_and_gives_an_experiments_rows(
    bench, calls, small_npz, tmp_path
):
    rows = (results := bench())["rows"]
    assert results["config"]["options.regen.episodes"] == 2
    # For two seeds and two schedules: the first model, retrain's, and the sampler.
    assert calls == {"train": 8, "finish": 4}
    assert Counter(row["grid"] for row in rows) == {"tokens": 16, "schedule": 16}

    options = json.loads(SHORT["options"])
    options["regen"]["tokens"] = 5
    for varied, settings in (
        ({"options.regen.tokens": 5}, {"options": json.dumps(options)}),
        ({"setting-rounds": 6}, {"rounds": 6}),
    ):
        alone = experiment(tmp_path / "alone", SETTINGS | {"dataset": small_npz} | settings)
        assert hashes({"rows": [row for row in rows if varied.items() <= row.items()]}) == hashes(
            alone
        )

    with (tmp_path / "out/results.csv").open() as file:
        assert [float(line["accuracy"]) for line in csv.DictReader(file)] == [
            r["accuracy"] for r in rows
        ]
    assert (tmp_path / "out/tables.tex").read_text().count(r"\toprule") == 4
    assert "| regen.tokens = 5 " in (tmp_path / "out/tables.md").read_text()
    assert all(imread(tmp_path / f"out/{grid}.png").std() > 0 for grid in GRIDS)


def test_an_interrupted_suite_goes_on_where_it_was(bench, calls, monkeypatch, tmp_path):
    whole = bench()
    shutil.rmtree(tmp_path / "out")
    run, runs = Contest.run, iter(range(3))

    def interrupted(contest):
        if next(runs, None) is None:
            raise KeyboardInterrupt
        return run(contest)

    with monkeypatch.context() as patch:
        patch.setattr(Contest, "run", interrupted)
        bench(status=1)
    calls.clear()
    resumed = bench()
    assert calls["train"] == 2
    assert [r["model_sha256"] for r in resumed["rows"]] == [
        r["model_sha256"] for r in whole["rows"]
    ]
    assert bench() == resumed
    assert calls["train"] == 2


def test_a_changed_setting_graph_or_module_is_run_anew(
    bench, calls, small_npz, tmp_path, monkeypatch
):
    module, graph = tmp_path / "edited_method.py", shutil.copy(small_npz, tmp_path / "g.npz")
    module.write_text("from strategies.methods.controls import RECOVERY\n")
    module.write_text(module.read_text() + "def late():\n    from helpers.deep import K\n")
    (helper := tmp_path / "helpers/deep.py").parent.mkdir()
    helper.write_text("import os, numpy\nK = 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    given = {"dataset": graph, "seeds": 0, "methods": "edited_method:RECOVERY"}

    def trainings(**more):
        bench({"one": {}}, **given | more)
        return calls["train"]

    assert [trainings(), trainings(), trainings(hidden=8), trainings()] == [1, 1, 2, 2]
    module.write_text(module.read_text() + "# edited\n")
    assert trainings() == 3
    graph.write_bytes(graph.read_bytes() + b"\0")
    assert trainings() == 4
    helper.write_text("K = 1\n")
    assert trainings() == 5


def test_a_later_call_says_what_it_changed_and_leaves_no_stale_plot(bench, tmp_path):
    bench(seeds=0, methods="none")
    bench({"tokens": {}}, seeds=0, methods="none")
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["tokens.png"]
    assert (
        "Changed from the suite: seeds=0; methods=none." in (tmp_path / "out/tables.md").read_text()
    )


def test_an_experiments_results_are_not_replaced(bench, small_npz, tmp_path):
    earlier = experiment(tmp_path / "out", SHORT | {"dataset": small_npz, "methods": "none"})
    assert bench(status=2) == earlier


@Step
def broken_step(client, order):
    raise KeyError("at the client")


class BrokenHistory(History):
    name = "broken"

    def watch(self, seen):
        raise ValueError("while watching")

    def finish(self, job, clients, model):
        return {}


def vandalise(job, request, past):
    for value in past.model.values():
        value.zero_()
    raise ValueError("=1+1 <b>|50%_&")


def approximate(run, **more):
    return Method(run=run, guarantee="approximate", **more)


VANDAL = approximate(vandalise)
AT_CLIENT = approximate(
    lambda job, request, _: job.federation.ask(Call(broken_step, request.leavers))
)
NO_MODEL = approximate(lambda *_: Outcome({}))
IMPOSTOR = approximate(lambda job, request, past: Outcome(past.model, {"method": "recovery"}))
QUITTER = approximate(lambda *_: sys.exit(0))
NO_HISTORY = approximate(lambda job, request, past: Outcome(past.model), needs=(BrokenHistory,))


class Scale(Options):
    factor: float = 1.0


class CopiedScale(Options):
    factor: float = 1.0


def scaled(job, request, past):
    named = job.settings.options_of(f"{__name__}:SCALED", Scale)
    return Outcome(past.model, {"own": job.options.factor, "named": named.factor})


SCALED = approximate(scaled, options=Scale)
COPY = approximate(
    lambda job, *_: job.settings.options_of(f"{__name__}:SCALED", CopiedScale), options=CopiedScale
)
POISONER = approximate(
    lambda job, request, past: recover(job, request, scale(past.model, math.nan))
)


def test_a_method_gets_its_own_options_and_their_sweep_runs_no_other_again(bench):
    name = f"{__name__}:SCALED"
    rows = bench(
        {"one": {"options": {name: {"factor": [2, 3]}}}}, methods=f"recovery,{name}", seeds=0
    )["rows"]
    assert [(row["own"], row["named"]) for row in rows[1::2]] == [(2, 2), (3, 3)]
    assert rows[0]["seconds"] == rows[2]["seconds"]


@pytest.mark.parametrize(
    ("name", "cause"), [("COPY", "Read job.options"), ("POISONER", "recovery was given NaN")]
)
def test_a_methods_own_mistake_is_named(name, cause, bench):
    (row,) = bench({"one": {}}, status=1, methods=f"{__name__}:{name}", seeds=0)["rows"]
    assert cause in row["error"]


def test_a_built_in_method_under_another_name_reads_the_options_of_that_name(bench):
    name = "strategies.methods.ulkd:ULKD"
    rows = bench({"one": {"options": {name: {"rounds": [1, 2]}}}}, methods=name, seeds=0)["rows"]
    assert [row["rounds"] for row in rows] == [1, 2]


def test_a_failure_is_shown_in_its_row_and_spoils_no_other(bench, tmp_path, capsys):
    broken = [
        f"{__name__}:{name}"
        for name in ("VANDAL", "AT_CLIENT", "NO_MODEL", "IMPOSTOR", "QUITTER", "NO_HISTORY")
    ]
    given = {"seeds": 0, "audit": True}
    results = bench({"one": {}}, status=1, methods=",".join([*broken, "recovery"]), **given)

    *failed, served = results["rows"]
    assert failed == results["failures"]
    assert [(row["method"], row["accuracy"]) for row in failed] == [(name, None) for name in broken]
    assert 'raise KeyError("at the client")' in failed[1]["error"]
    assert "while watching" in failed[-1]["error"]
    printed = capsys.readouterr()
    assert printed.out.count("(1 failed)") == 6
    assert "error: 6 of 7 runs failed" in printed.err
    assert r"\<b\>\|50%\_\&" in (tmp_path / "out/tables.md").read_text()
    assert r"\textbar{}50\%\_\&" in (tmp_path / "out/tables.tex").read_text()

    shutil.rmtree(tmp_path / "out")
    (alone,) = bench({"one": {}}, methods="recovery", **given)["rows"]
    assert alone | {"seconds": 0} == served | {"seconds": 0}


def test_training_that_diverges_fails_its_own_point_alone(bench):
    rows = bench({"rate": {"learning-rate": [1e30, 0.01]}}, status=1, seeds=0)["rows"]
    assert ["error" in row for row in rows] == [True] * 4 + [False] * 4


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"dataset": "missing.npz"}, "missing.npz"),
        ({"clients": 100}, "too few for 100 clients"),
        ({"methods": "rebuild", "backbone": "gat"}, "cannot hold a linear model"),
        ({"options": {"regen": {"token": 3}}}, "Did you mean 'tokens'"),
    ],
)
def test_a_mistake_in_the_last_grid_is_refused_before_any_training(
    last, message, bench, calls, capsys
):
    assert bench({"first": {}, "last": last}, status=2) is None
    assert message in capsys.readouterr().err
    assert not calls
