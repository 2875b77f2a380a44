import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError
from fedunlearn.member import holding
from fedunlearn.store.manifest import StoredFile, read_manifest, write_manifest
from server_app import replay
from tests.banks import bank, banks, files_in, model_in, trained, with_cell, write_client
from tests.sites import HASTY, Sites


@pytest.fixture
def store(tmp_path):
    store = trained(tmp_path, banks("abc"))
    store.forget("c")
    shutil.rmtree(tmp_path / "banks/c")
    return store


def verify(store, capsys, *more):
    capsys.readouterr()
    status = main(["verify", str(store.path), *more])
    printed = capsys.readouterr()
    return status, printed.out + printed.err


def test_an_exact_request_is_replayed_and_that_is_recorded_once(store, tmp_path, capsys):
    assert store.report(tmp_path / "report").requests[0].replayed is None
    status, text = verify(store, capsys)
    assert (status, "replayed: the tables of a, b give the very same model" in text) == (0, True)
    once = files_in(store.path)
    assert store.verify().head == store.status().head == store.report(tmp_path / "report").head
    assert files_in(store.path) == once
    assert store.report(tmp_path / "report").requests[0].replayed


def test_without_an_exact_request_only_the_store_is_checked(tmp_path):
    store = trained(tmp_path, banks("abc"))
    found = [store.verify()]
    store.forget("c", method="recovery")
    found.append(store.verify())
    assert [(own.passed, own.replay.outcome) for own in found] == [(True, "not replayed")] * 2


@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.6, 1])
def test_one_changed_byte_of_the_model_fails(share, store, tmp_path, capsys):
    (path,) = store.path.glob("models/*")
    content = bytearray(path.read_bytes())
    content[int(share * (len(content) - 1))] ^= 1
    path.write_bytes(content)
    status, text = verify(store, capsys)
    assert (status, "altered" in text, "cannot replay" in text) == (1, True, False)
    with pytest.raises(FedunlearnError, match="is no evidence"):
        store.report(tmp_path / "report")


@pytest.mark.parametrize("entry", range(4))
@pytest.mark.parametrize("change", ["edited", "removed", "doubled"])
def test_a_changed_ledger_fails(change, entry, store, capsys):
    content = json.loads((store.path / "store.json").read_text())
    assert len(content["ledger"]) == 4
    old = content["ledger"][entry]
    new = {
        "edited": [old | {"time": "2020-01-01T00:00:00+00:00"}],
        "removed": [],
        "doubled": [old] * 2,
    }
    content["ledger"][entry : entry + 1] = new[change]
    (store.path / "store.json").write_text(json.dumps(content))
    status, text = verify(store, capsys)
    assert (status, "altered: " in text, "Traceback" in text) == (1, True, False)


@pytest.mark.parametrize(
    "place", ["models/model-1.safetensors", "old.safetensors", "checkpoints/x", "clients/c"]
)
def test_a_file_that_has_come_back_or_gone_fails(place, store):
    (path,) = store.path.glob("models/*")
    (store.path / place).parent.mkdir(exist_ok=True)
    shutil.copy(path, store.path / place)
    assert store.verify().problems == [f"{store.path / place} should not be in the store."]
    path.unlink()
    assert "is missing" in store.verify().problems[0]


@pytest.mark.parametrize(("part", "edit"), [("settings", {"seed": 5}), ("columns", {"id": "x0"})])
def test_what_later_requests_go_by_cannot_be_edited_unnoticed(part, edit, store):
    content = json.loads((store.path / "store.json").read_text())
    (store.path / "store.json").write_text(json.dumps(content | {part: content[part] | edit}))
    assert "settings or columns" in store.verify().problems[0]


@pytest.mark.parametrize("head", ["", "7894a88e"])
def test_a_mistyped_hash_is_a_wrong_call(head, store, capsys):
    assert verify(store, capsys, "--head", head)[0] == 2


def test_a_rewrite_with_all_its_hashes_is_exposed_by_the_replay_or_a_hash_kept_elsewhere(
    store, capsys
):
    manifest, model = read_manifest(store.path), model_in(store)
    forged = replace(model, weights={name: 2 * value for name, value in model.weights.items()})
    (store.path / manifest.model.path).write_bytes(forged.to_bytes())
    file = StoredFile(
        path=manifest.model.path, sha256=hashlib.sha256(forged.to_bytes()).hexdigest()
    )
    write_manifest(store.path, manifest.model_copy(update={"model": file}))
    assert store.verify().problems == ["the model is not the one that the ledger records."]

    rewritten = manifest.model_copy(update={"model": file, "ledger": [], "head": ""})
    for entry in manifest.ledger:
        changes = {"sha256": forged.sha256} if entry.event == "served" else {}
        rewritten = rewritten.adding(entry.model_copy(update=changes))
    write_manifest(store.path, rewritten)
    assert verify(store, capsys, "--no-replay")[0] == 0
    assert verify(store, capsys, "--no-replay", "--head", rewritten.head)[0] == 0
    assert verify(store, capsys, "--no-replay", "--head", manifest.head)[0] == 1
    status, text = verify(store, capsys)
    assert (status, "altered: the same tables" in text) == (1, True)
    assert store.report(store.path.with_name("report")).requests[0].replay_failed


@pytest.mark.parametrize("change", ["cell", "edge", "folder"])
def test_changed_tables_cannot_replay_and_accuse_nobody(change, store, tmp_path, capsys):
    tables = bank("b")
    if change == "cell":
        tables["nodes"] = with_cell(tables["nodes"], 3, "x0", "9.5")
    tables["edges"] += [["b-001", "b-002"]] * (change == "edge")
    write_client(tmp_path / "banks/b", tables)
    if change == "folder":
        shutil.rmtree(tmp_path / "banks/b")
    status, text = verify(store, capsys)
    assert (status, "altered" in text) == (1, False)
    assert "cannot replay: the tables of b changed." in text


def test_tables_that_are_only_saved_anew_or_moved_still_replay(store, tmp_path, capsys):
    header, *rows = bank("b")["nodes"]
    write_client(tmp_path / "banks/b", bank("b") | {"nodes": [header, *reversed(rows)]})
    moved = (tmp_path / "banks").rename(tmp_path / "moved")
    assert "Say where they are" in store.verify().replay.detail
    assert verify(store, capsys, "--federation", str(moved))[0] == 0


@pytest.mark.parametrize("where", ["server", "member"])
def test_another_platform_cannot_replay(where, store, monkeypatch):
    monkeypatch.setattr("strategies.linear_descent.PENALTY_SHARE", 0.5)  # as other rounding would
    if where == "server":
        versions = replay.library_versions() | {"torch": "99"}
        monkeypatch.setattr(replay, "library_versions", lambda: versions)
    else:
        monkeypatch.setattr(holding, "platform_fingerprint", lambda: "another")
    found = store.verify()
    assert (found.problems, found.replay.outcome) == ([], "cannot replay")
    assert "platform" in found.replay.detail


def test_a_replay_in_a_deployment_leaves_the_leaver_alone_and_no_cache(tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("abc"), monkeypatch)
    store = sites.train()
    store.forget("c")
    sites["c"].received = []
    assert store.verify().replay.outcome == "same"
    assert (sites["c"].received, sites["a"].files) == ([], ["model.safetensors"])
    sites["b"].online = False
    found = api.Store(store.path).verify(settings=HASTY).replay
    assert (found.outcome, found.detail[:15]) == ("cannot replay", "no reply from b")
