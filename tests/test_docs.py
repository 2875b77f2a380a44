"""The manual's examples run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fedunlearn import api
from fedunlearn.cli.main import build_parser, main
from tests.banks import bank, text
from tests.experiments import results_in
from tests.graphs import small_graph
from tests.real_data import ROOT, SHARED

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
STEPS, RECIPES = (ROOT / "docs/guide.md").read_text().split("## Recipes")
SPREADSHEETS, RECIPES = RECIPES.split("### No header")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == (2 if "# exits with 2" in script else 0), done.stderr
    return done.stdout


def test_the_readme_goes_from_tables_to_evidence(tmp_path):
    first, life_cycle, flower = blocks((ROOT / "README.md").read_text(), "sh")
    assert re.findall(r"^\w+ \w+", first + flower, re.MULTILINE) == [
        "make demo",
        "make test",
        "flwr run",
    ]
    assert "replayed: " in shell(life_cycle.replace(". .venv/bin/activate", ""), tmp_path)
    assert len(json.loads((tmp_path / "evidence/report.json").read_text())["requests"]) == 2


def test_the_experiments_page_runs(tmp_path):
    (script,) = blocks((ROOT / "docs/experiments.md").read_text().partition("### `flwr")[0], "sh")
    assert "| regen " in shell(script, tmp_path)


def test_the_guide_goes_from_tables_to_a_forgotten_client(tmp_path):
    printed = "".join(shell(script, tmp_path) for script in blocks(STEPS, "sh"))
    assert set("".join(blocks(STEPS, "text")).splitlines()) <= set(printed.splitlines())
    status = api.Store(tmp_path / "store").status()
    assert (status.clients, status.requests[0].state) == (["bank-a", "bank-b", "bank-c"], "done")
    assert status.accuracy > 0.8


def test_the_evidence_page_ends_in_a_replayed_and_audited_request(tmp_path):
    (script,) = blocks((ROOT / "docs/evidence.md").read_text(), "sh")
    shell(script, tmp_path)
    (request,) = json.loads((tmp_path / "evidence/report.json").read_text())["requests"]
    assert all(request[key] for key in ("replayed", "verdict", "reference", "received"))


def test_the_erasure_page_serves_two_queued_requests_with_one_model(tmp_path):
    assert "replayed: " in shell(*blocks((ROOT / "docs/erasure.md").read_text(), "sh"), tmp_path)
    requests = api.Store(tmp_path / "store").status().requests
    assert [(own.kind, own.state) for own in requests] == [("nodes", "done"), ("features", "done")]


def test_the_updating_page_ends_with_a_new_member_and_without_the_leaver(tmp_path):
    assert "replayed: " in shell(*blocks((ROOT / "docs/updating.md").read_text(), "sh"), tmp_path)
    assert api.Store(tmp_path / "store").status().clients == ["bank-a", "bank-b", "bank-d"]


def test_a_method_and_a_backbone_in_one_file_give_the_same_models_on_both_engines(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    (tmp_path / "mine.py").write_text(*blocks(page, "python"))
    (tmp_path / "paper.toml").write_text(*blocks(page, "toml"))
    script, suite = blocks(page, "sh")
    assert "| mine:BLUR " in shell(script + suite, tmp_path)
    latex = (tmp_path / "results/paper/tables.tex").read_text()
    assert r"\label{tab:graphs}" in latex
    assert r"\multicolumn{2}{c}{mine:BLUR.blur-steps = 10}" in latex
    assert "\nmine:BLUR & approximate & " in (tmp_path / "results/tables.tex").read_text()
    shell(f"{script.rstrip()} --engine ray --out on-ray", tmp_path)
    inline, on_ray = (results_in(tmp_path / out)["rows"] for out in ("results", "on-ray"))
    assert [row["model_sha256"] for row in on_ray] == [row["model_sha256"] for row in inline]
    asr = {row["method"]: row["asr"] for row in inline}
    assert asr["mine:BLUR"] < 0.2 < 0.8 < asr["recovery"]


def test_the_suite_on_the_bench_page_runs(tmp_path):
    page = (ROOT / "docs/bench.md").read_text().partition("## Your own suite")[2]
    (tmp_path / "mine.toml").write_text(blocks(page, "toml")[0])
    assert "| regen " in shell(blocks(page, "sh")[0], tmp_path)


def test_the_recipe_for_spreadsheets_needs_no_file_edited(tmp_path):
    for name in ("north", "south"):
        (folder := tmp_path / "exports" / name).mkdir(parents=True)
        nodes, edges = bank(name, 200).values()
        customers = [["Customer No", "Fraud", "Region", "Score", "Name"]]
        customers += [[*row[:3], row[3].replace(".", ","), f"Kim {row[0]}"] for row in nodes[1:]]
        transfers = [["From", "To", "Amount"], *([*row, "1,50"] for row in edges[1:])]
        for title, rows in (("Customers", customers), ("Transfers", transfers)):
            content = text([[title], [], *rows], delimiter=";", lineterminator="\r\n")
            (folder / f"{title} 2026.csv").write_text(content, encoding="utf-8-sig")
    shell(*blocks(SPREADSHEETS, "sh"), tmp_path)
    assert api.Store(tmp_path / "store").status().clients == ["north", "south"]


def real_exports(folder):
    if not (SHARED / "data/tables").exists():
        pytest.skip("the real exports are not here")
    for file in (SHARED / "data/tables").glob("*/*"):
        shutil.copyfile(file, folder / file.name)
    return {"papers": (2708, 5278, 0.8), "loans": (1000, 21742, 0.65)}


def imitated_exports(folder):
    graph = small_graph(300, density=0.2)
    words, edges = graph.features.toarray().astype(int), np.array(graph.adjacency.nonzero()).T
    papers = [[7 * node, *words[node], f"Topic_{graph.labels[node]}"] for node in range(300)]
    (folder / "cora.content").write_text(text(papers, delimiter="\t"))
    (folder / "cora.cites").write_text(text(7 * edges, delimiter="\t"))
    loans = text([row[1:] for row in bank("a", 300)["nodes"]], lineterminator="\r\n")
    (folder / "german.csv").write_text(loans.replace("label", "GoodCustomer"))
    np.savetxt(folder / "german_edges.txt", edges)
    return dict.fromkeys(["papers", "loans"], (300, len(edges) // 2, 0.8))


@pytest.mark.parametrize("exports", [real_exports, imitated_exports])
def test_the_recipes_take_exports_to_trained_models(exports, tmp_path):
    expected = exports(tmp_path)
    for script in blocks(RECIPES, "sh"):
        shell(script, tmp_path)
    for name, (nodes, edges, accuracy) in expected.items():
        store = api.Store(tmp_path / f"{name}-store")
        graph = store.graph(next((tmp_path / name).iterdir()))
        assert (graph.num_nodes, graph.num_edges) == (nodes, 2 * edges)
        assert store.status().accuracy > accuracy


def test_the_model_loads_into_torch_geometric_with_equal_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["example", "--out", "banks"])
    names = {}
    exec("\n".join(blocks((ROOT / "docs/api.md").read_text(), "python")), names)
    labels = [names["graph"].classes[best] for best in names["logits"].argmax(dim=1)]
    assert labels == names["prediction"].labels


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def commands_in(page):
    """With their options, from blocks and from running text."""
    joined = page.read_text().replace("\\\n", " ")
    return re.findall(r"\bfedunlearn ([a-z]+)( [^`\n;&#]*)", joined)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_targets_exist(page):
    """For synopses, and for the commands that take hours, which only `make figures` runs."""
    commands = build_parser()._subparsers._group_actions[0].choices
    for name, words in commands_in(page):
        if name in commands:
            assert set(re.findall(r"--[a-z-]+", words)) <= set(
                commands[name]._option_string_actions
            )
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"(?:`|^)make ([a-z-]+)(?:`| +#| [A-Z_]+=)", page.read_text(), re.MULTILINE)
    assert set(named) <= set(targets)


def test_the_contributors_page_says_what_runs_each_pages_commands():
    table = (ROOT / "CONTRIBUTING.md").read_text().partition("## Commands in the docs")[2]
    with_commands = {page.stem for page in PAGES if blocks(page.read_text(), "sh")}
    assert with_commands <= set(re.findall(r"`([\w-]+)`", table))
