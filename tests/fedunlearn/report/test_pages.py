"""The pages in a real browser."""

import csv
import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError
from tests.banks import bank, column, with_column
from tests.experiments import SHORT, experiment
from tests.memorising import LEAVER
from tests.sites import HASTY, Sites

SCRIPT = "<script>alert(1)</script>"
A4_TEXT_WIDTH = 658


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, folder):
    """Open a page, which must need nothing else, run nothing, and fit a phone and a sheet."""
    page, events, address = browser.new_page(), [], (folder / "report.html").as_uri()
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: events.append("a dialog") or dialog.dismiss())
    page.goto(address)
    assert (events, page.locator("script").count()) == ([address], 0)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for media, width in (("screen", 380), ("print", A4_TEXT_WIDTH)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    text = page.inner_text("body")
    assert not re.search("complian|certif|None|nan", text)
    return page, " ".join(text.split())


def test_a_stores_page_says_it_in_plain_words_first(browser, memorising, tmp_path):
    store = api.Store(shutil.copytree(memorising.path, tmp_path / "store"))
    command = ["forget", str(store.path), "--client", LEAVER, "--yes", "--audit"]
    assert (
        main([*command, "--method=recovery", "--reference=DSR-114", "--received=2026-03-31"]) == 0
    )
    assert main(["report", str(store.path), "--out", str(tmp_path)]) == 0
    page, text = opened(browser, tmp_path)
    (request,) = json.loads((tmp_path / "report.json").read_text())["requests"]
    assert (request["id"], request["guarantee"], request["verdict"]) == (
        1,
        "approximate",
        "leak found",
    )
    assert [test["name"] for test in request["tests"]] == ["membership", "links"]
    first = request["accuracy"][0]
    in_order = [
        *(
            f"also trained on {LEAVER}",
            "DSR-114",
            "2026-03-31",
            "recovery",
            "Approximate.",
            "Replayed No.",
        ),
        f"client-0 {first['before']:.1%} {first['after']:.1%}",
        *("leak found", store.status().remedy, "What this does not show", "Copies made earlier"),
        *("The audit of request 1", "How the audit works", store.status().head),
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text)
    assert re.search(
        rf"1 DSR-114 {LEAVER} 2026-03-31 [\d-]+ approximate no leak found Request 1", text
    )
    assert page.locator("img").count() == 2
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 3

    store.forget(LEAVER)
    store.verify()
    store.report(tmp_path)
    _, text = opened(browser, tmp_path)
    for words in (
        "Exact.",
        "Replayed Yes.",
        "No audit was run",
        "Request 2 has since taken it out",
    ):
        assert words in text
    assert "To finish the job" not in text


def test_names_are_text_and_no_node_is_named(browser, tmp_path, monkeypatch):
    clients = {name: bank(name, 100) for name in "abc"}
    for tables in clients.values():
        names = {"fraud": SCRIPT, "retail": "=1+1"}
        labels = [names.get(label, label) for label in column(tables["nodes"], "label")]
        tables["nodes"] = with_column(tables["nodes"], "label", labels)
    sites = Sites(tmp_path, clients, monkeypatch)
    sites["c"].config["name"] = sites["c"].registered_as = SCRIPT
    sites.deployment = api.Deployment("link", ["a", "b", SCRIPT])
    store = sites.train({"rounds": 20})
    store.forget(SCRIPT, audit=True, reference=f'"><img src=x>{{{{7*7}}}}{SCRIPT}', without="b")
    report = store.report(tmp_path / "report")

    _, text = opened(browser, tmp_path / "report")
    assert f"Request 1: forget {SCRIPT}" in text
    assert f"the classes {SCRIPT}, =1+1, business" in text
    assert f'Reference: "><img src=x>{{{{7*7}}}}{SCRIPT}' in text
    assert "Confirmed as replaced by a. Not confirmed by b." in text
    assert not re.search(r"\b[abc]-\d{3}\b", text + report.model_dump_json())

    store.predict(sites.federation / "a").write(tmp_path / "labels.csv", probabilities=True)
    cells = {cell for row in csv.reader((tmp_path / "labels.csv").open()) for cell in row}
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_no_request_and_a_pending_one_are_said_plainly(browser, tmp_path, monkeypatch):
    sites = Sites(tmp_path, {name: bank(name) for name in "abc"}, monkeypatch)
    store = sites.train()
    store.report(tmp_path / "report")
    assert "There has been no request." in opened(browser, tmp_path / "report")[1]
    sites["a"].online = False
    with pytest.raises(FedunlearnError, match="pending"):
        store.forget("c", settings=HASTY)
    store.report(tmp_path / "report")
    text = opened(browser, tmp_path / "report")[1]
    assert ("the request is pending" in text, "Exact." in text) == (True, False)
    assert main(["report", str(store.path), "--out", str(store.path / "inside")]) == 2


def test_an_experiment_gets_a_page_too(browser, small_npz, tmp_path):
    dataset = shutil.copy(small_npz, tmp_path / "<img src=x onerror=alert(1)>.npz")
    settings = {"dataset": dataset, "methods": "none,retrain", "seeds": "0,1", "audit": True}
    rows = experiment(tmp_path, SHORT | settings | {"clients": 3, "leavers": 1})["rows"]
    page, text = opened(browser, tmp_path)
    assert "Experiment on <img src=x onerror=alert(1)>" in text
    assert rows[0]["verdict"] in text
    assert page.locator("img").count() == 3
