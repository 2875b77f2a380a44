"""Each `format-N` is a store as users have them. `make_fixture.py` wrote it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fedunlearn import api
from fedunlearn.errors import FedunlearnError
from fedunlearn.store.manifest import FORMAT, read_manifest
from fedunlearn.store.standing import bound_keys
from tests.banks import banks, model_in, trained
from tests.erasing import sha256, without
from tests.sites import Sites

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1))
def number(request):
    return request.param


@pytest.fixture
def sites(tmp_path, monkeypatch):
    return Sites(tmp_path, banks("abcde"), monkeypatch)


@pytest.fixture
def store(number, sites, tmp_path):
    """The first format's clients are in a folder, and the later ones' on a SuperLink."""
    path = shutil.copytree(HERE / f"format-{number}", tmp_path / "store")
    if number >= 3:  # with the erasures that a member keeps
        shutil.copytree(HERE / f"format-{number}-state", sites["b"].state)
    return api.Store(path, federation=sites.federation if number == 1 else None)


def test_it_opens_whole_and_predicts_as_it_did(number, store, tmp_path):
    status, manifest = store.status(), read_manifest(store.path)
    assert (status.format, manifest.members, status.residue) == (number, list("abcd"), ["e"])
    deployment = ("link", ["a"], ["a"], list("abcde")) if number > 1 else ("", [], [], [])
    keys = list(bound_keys(manifest.ledger))
    assert (status.superlink, status.absent, status.unconfirmed, keys) == deployment
    pending = [("regen", "d")] if number < 3 else [("recovery", "d"), ("recovery", "2 nodes at b")]
    assert [(r.method, r.subject, r.state) for r in status.requests] == [
        ("regen-dp", "e", "done"),
        *((*request, "pending") for request in pending),
    ]
    assert model_in(store).sha256 == status.model.sha256
    assert [entry.digest() for entry in manifest.ledger] == [
        *(entry.previous for entry in manifest.ledger[1:]),
        manifest.head,
    ]
    expected = json.loads((HERE / f"format-{number}.json").read_text())
    found = store.predict(tmp_path / "banks/a").probabilities[: len(expected)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_it_keeps_what_rare_classes_need(number, store):
    model, quality = model_in(store), store.status().quality
    found = (model.threshold, model.schema.class_weights, model.schema.numbers[0].log, quality)
    assert list(map(bool, found)) == [number >= 4] * 4


def test_it_verifies_and_has_a_report(store, tmp_path):
    assert store.verify(replay=False).passed
    assert [request.subject for request in store.report(tmp_path).requests][:2] == ["e", "d"]


def test_its_life_goes_on(number, store, sites, tmp_path):
    for name in "abcd" if store.status().superlink else ():
        store.rebind(name, sites[name].key_file)
    assert store.resume(settings={"learning-rate": 0.02}).clients == list("abc")
    status = store.forget("c")
    assert (status.residue, status.format) == ([], FORMAT)
    left = banks("ab")
    left["b"] = without(left["b"], "nodes", ["b-001", "b-002"] * (number >= 3))
    never = trained(tmp_path / "never", left, hidden=4)
    assert sha256(never) == store.forget("c", method="retrain").model.sha256
    assert sha256(never) == store.update().model.sha256


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("store.json", lambda old: old.replace(b'"format": ', b'"format": 9'), "Upgrade"),
        ("store.json", lambda old: old[:100], "damaged"),
        ("models/model-*", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "altered"),
    ],
)
def test_a_newer_or_damaged_store_is_refused(file, change, message, store, tmp_path):
    (path,) = store.path.glob(file)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(FedunlearnError, match=message):
        store.predict(tmp_path / "banks/a")
