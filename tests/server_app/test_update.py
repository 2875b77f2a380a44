import shutil

import pytest

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.standing import bound_keys
from strategies import resuming
from tests.banks import (
    bank,
    banks,
    files_in,
    model_in,
    text,
    trained,
    with_cell,
    with_column,
    write_client,
)
from tests.erasing import request_file, sha256
from tests.sites import HASTY, Sites


@pytest.fixture
def store(tmp_path):
    store = trained(tmp_path, banks("abc"))
    write_client(tmp_path / "banks/d", bank("d"))
    return store


def test_no_folder_joins_unless_it_is_added(store, tmp_path):
    store.forget("c")
    assert "Folders that are no member's stay out: c, d." in str(store.plan_update())
    assert store.update().clients == ["a", "b"]
    assert store.update(["d", "a"]).clients == ["a", "b", "d"]
    assert sha256(store) == sha256(trained(tmp_path / "fresh", banks("abd")))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"add": "D"}, "Did you mean 'd'"),
        ({"add": "../banks/d"}, "unknown folder"),
        ({"add": ""}, "needs a name"),
        ({"add": "c"}, "about to be forgotten"),
        ({"add": "d", "without": "d"}, "cannot join"),
        ({"settings": {"keep": "last-models"}}, "averaging"),
    ],
)
def test_an_update_that_cannot_work_changes_nothing(how, message, store):
    store.forget("c", queue=True)
    before = files_in(store.path)
    with pytest.raises(InputError, match=message):
        store.update(**how)
    assert files_in(store.path) == before


def test_an_export_with_one_class_does_not_replace_the_model(store, tmp_path):
    for name in "abc":
        tables = bank(name)
        nodes = with_column(tables["nodes"], "label", lambda _: "retail")
        write_client(tmp_path / "banks" / name, tables | {"nodes": nodes})
    before = files_in(store.path)
    assert "two classes" in store.plan_update().problems[0]
    with pytest.raises(InputError, match="two classes"):
        store.update()
    assert files_in(store.path) == before


def test_its_settings_become_the_stores_and_its_histories_serve_later_requests(store, tmp_path):
    options = {"regen": {"sampler-rounds": 1}}
    store.update(settings={"hidden": 8, "keep": "sampler", "options": options})
    assert model_in(store).weights["conv1.bias"].shape == (8,)
    assert store.verify().replay.outcome == "same"
    assert store.forget("c", method="regen").residue == ["c"]

    status = store.update()
    assert (status.residue, status.inexact) == ([], [])
    (request,) = (report := store.report(tmp_path / "report")).requests
    assert (bool(request.completed), len(report.updates)) == (True, 2)
    assert "An update has since" in (tmp_path / "report/report.html").read_text()


def test_a_queued_request_keeps_its_audit(store):
    store.forget("c", queue=True, audit=True)
    with pytest.raises(InputError, match="waits for its audit"):
        store.update(settings={"seed": 1})
    assert store.update("d").requests[0].verdict


def test_a_member_whose_record_of_erasures_is_lost_cannot_come_back(store, tmp_path):
    store.forget(at="c", **request_file(tmp_path, "nodes", ["c-001"]))
    store.forget("c")
    shutil.rmtree(store.path / "leavers")
    with pytest.raises(InputError, match="erased data could come back"):
        store.update("c")


@pytest.mark.parametrize("method", ["rebuild", "recovery"])
def test_forget_says_whose_tables_have_changed_before_it_asks(
    method, store, tmp_path, capsys, monkeypatch
):
    assert store.plan("c", method=method).changed == []
    for name in "bc":
        tables = bank(name)
        nodes = with_cell(tables["nodes"], 0, "x0", "1.5")
        write_client(tmp_path / "banks" / name, tables | {"nodes": nodes})

    monkeypatch.setattr("sys.stdin.readline", lambda: "n\n")
    assert main(["forget", str(store.path), "--client", "c", "--method", method]) == 1
    said = capsys.readouterr().err
    assert said.index("The tables of b have changed") < said.index("Go on?")
    store.forget("c", method=method)
    assert "The tables of b have changed" in capsys.readouterr().err
    assert store.plan_update().changed == []


def test_the_command_asks_first(store, capsys, monkeypatch):
    command, before = ["update", str(store.path), "--add", "d"], files_in(store.path)
    monkeypatch.setattr("sys.stdin.readline", lambda: "\n")
    assert (main([*command, "--dry-run"]), main(command)) == (0, 1)
    assert "Joining: d." in capsys.readouterr().out
    assert files_in(store.path) == before
    assert main([*command, "--yes"]) == 0
    assert store.status().clients == list("abcd")


def test_an_update_that_is_cut_off_goes_on_from_its_last_round(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", 0)
    sites = Sites(tmp_path, banks("ab"), monkeypatch)
    store = sites.train()
    old = sha256(store)
    write_client(sites.federation / "c", bank("c"))
    joiner = sites.add("c")
    joiner.die_at("find_gradient", 3)
    with pytest.raises(FedunlearnError, match="no reply from c"):
        store.update("c", settings=HASTY)
    assert (sha256(store), store.status().updating, store.verify().passed) == (old, True, True)

    joiner.online = True
    status = store.update("c")
    assert "going on after round 2" in capsys.readouterr().err
    assert (status.updating, status.unconfirmed) == (False, [])
    assert bound_keys(read_manifest(store.path).ledger)["c"].startswith("SHA256:")
    assert sha256(store) == sha256(trained(tmp_path / "fresh", banks("abc")))
    assert not (store.path / "checkpoints").exists()


@pytest.mark.parametrize("away", ["left", "absent"])
def test_erased_rows_cannot_come_back_under_other_ids_while_a_member_is_away(away, store, tmp_path):
    store.forget(at="c", **request_file(tmp_path, "nodes", ["c-001"]))
    if away == "left":
        store.forget("c")
    for name in "abc":
        tables = {key: text(rows).replace(f"{name}-0", "K") for key, rows in bank(name).items()}
        tables["nodes"] = tables["nodes"].replace("id,", "key,", 1)
        write_client(tmp_path / "banks" / name, tables)
    renamed = api.Store(store.path, columns=api.Columns(id="key"))
    renamed.update(without="c" if away == "absent" else ())
    with pytest.raises(InputError, match="erased data would come back"):
        store.update("c")


def test_after_a_cut_off_update_requests_are_as_queued_and_a_joiner_can_withdraw(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", 0)
    sites = Sites(tmp_path, banks("abc"), monkeypatch)
    store = sites.train()
    store.forget("c", queue=True)
    write_client(sites.federation / "d", bank("d"))
    sites.add("d").die_at("find_gradient", 3)
    with pytest.raises(FedunlearnError, match="no reply from d"):
        api.Store(store.path, columns=api.Columns(ignore="x0")).update("d", settings=HASTY)
    assert list(store.path.glob("checkpoints/*"))
    assert store.plan().method == "rebuild"

    assert store.forget("d").clients == ["a", "b"]
    assert "x0" in [column.key for column in model_in(store).schema.columns]
    assert not (store.path / "checkpoints").exists()


def test_a_joiner_brings_the_erasures_that_it_has_filed_before(tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("abc"), monkeypatch)
    other = sites.train()
    request = request_file(tmp_path, "nodes", ["c-001"])
    api.State(sites["c"].state).erase(sites.federation / "c", **request)
    expected = other.resume(method="retrain").model.sha256

    settings = read_manifest(other.path).settings
    store = api.train(api.Deployment("link", ["a", "b"]), tmp_path / "second", settings=settings)
    assert store.update("c").model.sha256 == expected
    assert store.update().model.sha256 == expected
