"""`format-1` is a store as users have them. `make_fixture.py` wrote it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fedunlearn import api
from fedunlearn.errors import FedunlearnError
from fedunlearn.store.manifest import read_manifest
from tests.banks import banks, model_in, write_federation

HERE = Path(__file__).parent


@pytest.fixture
def store(tmp_path):
    federation = write_federation(tmp_path / "banks", banks("abcde"))
    return api.Store(shutil.copytree(HERE / "format-1", tmp_path / "store"), federation=federation)


def test_it_opens_whole_and_predicts_as_it_did(store, tmp_path):
    status, manifest = store.status(), read_manifest(store.path)
    assert (status.format, status.clients, status.residue) == (1, list("abcd"), ["e"])
    assert [(r.method, r.state) for r in status.requests] == [
        ("regen-dp", "done"),
        ("regen", "pending"),
    ]
    assert model_in(store).sha256 == status.model.sha256
    assert [entry.digest() for entry in manifest.ledger] == [
        *(entry.previous for entry in manifest.ledger[1:]),
        manifest.head,
    ]
    expected = json.loads((HERE / "format-1.json").read_text())
    found = store.predict(tmp_path / "banks/a").probabilities[: len(expected)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_its_life_goes_on(store):
    assert store.resume(settings={"learning-rate": 0.02}).clients == list("abc")
    assert store.forget("c").residue == []


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("store.json", lambda old: old.replace(b'"format": 1', b'"format": 99'), "Upgrade"),
        ("store.json", lambda old: old[:100], "damaged"),
        ("models/model-*", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "altered"),
    ],
)
def test_a_newer_or_damaged_store_is_refused(file, change, message, store, tmp_path):
    (path,) = store.path.glob(file)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(FedunlearnError, match=message):
        store.predict(tmp_path / "banks/a")
