"""The audit's verdicts by method and graph. `docs/results.md` has the commands."""

import argparse
import io
import json
import shutil
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.memorised import memorised, npz_arrays
from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.results.table import by_method, verdict_counts
from fedunlearn.settings import DEFAULT_METHODS
from fedunlearn.store.ledger import Served
from fedunlearn.store.manifest import read_manifest

# Generated graphs: their nodes, and how they are dealt out.
GENERATED: dict[str, tuple[int, dict[str, Any]]] = {
    "memorised": (500, {"clients": 4, "leavers": 1}),
    "mostly-shared": (1500, {"clients": 3, "leavers": 1, "overlap": 0.7}),
}


def run(*words: object, settings: dict[str, Any]) -> None:
    options = [f"--set={key}={value}" for key, value in settings.items()]
    with redirect_stdout(io.StringIO()):
        if main([*map(str, words), *options]):
            raise SystemExit(1)


def in_experiment(settings: dict[str, Any], methods: str, seed: int, out: Path) -> list[Any]:
    run(
        "experiment",
        "--out",
        out,
        settings=settings | {"methods": methods, "seeds": seed, "audit": True},
    )
    return list(json.loads((out / "results.json").read_text())["rows"])


def in_store(settings: dict[str, Any], methods: str, seed: int, out: Path) -> list[Any]:
    """`train` and `forget --audit` with their own defaults. One client leaves, with no backdoor."""
    dealing = {key: value for key, value in settings.items() if key != "leavers"}
    run("split", settings["dataset"], "--out", out / "tables", settings=dealing | {"seed": seed})
    trained, rows = api.train(out / "tables", out / "store", settings={"seed": seed}), []
    for method in methods.split(","):
        store = api.Store(shutil.copytree(trained.path, out / method))
        store.forget(trained.status().clients[0], method=method, audit=True)
        served = read_manifest(store.path).latest
        assert isinstance(served, Served)
        assert served.audit
        found = {"verdict": served.audit.verdict, "membership_auc": served.audit.membership_auc}
        rows.append({"method": method, **found})
    return rows


def line_for(graph: str, call: argparse.Namespace, folder: Path) -> dict[str, str]:
    rows, measure = [], in_store if call.stores else in_experiment
    for seed in map(int, call.seeds.split(",")):
        (out := folder / f"{graph}-{seed}").mkdir()
        settings = {"dataset": graph}
        if graph in GENERATED:
            nodes, dealing = GENERATED[graph]
            path = out / "graph.npz"
            np.savez(path, **npz_arrays(memorised(nodes, np.random.default_rng(seed))))
            settings = dealing | {"dataset": str(path)}
        rows += measure(settings, call.methods, seed, out)
    line = {"graph": graph}
    for method, own in by_method(rows).items():
        line[method] = f"{verdict_counts(own)} ({fmean(row['membership_auc'] for row in own):.2f})"
    return line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+", help=f"data sets, or {', '.join(GENERATED)}")
    parser.add_argument("--seeds", default="0,1,2,3,4")
    parser.add_argument("--methods", default=",".join(DEFAULT_METHODS))
    parser.add_argument("--stores", action="store_true", help="through `forget --audit`")
    call = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lines = [line_for(graph, call, Path(scratch)) for graph in call.graphs]
    print(tabulate(lines, headers="keys", tablefmt="github"))
