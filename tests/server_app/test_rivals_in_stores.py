"""The methods that need a history, in a store with more than one request."""

import pytest

from fedunlearn import api
from fedunlearn.errors import InputError
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.reader import read_histories
from tests.banks import banks, write_federation
from tests.experiments import QUICK_OPTIONS

SETTINGS = {"trainer": "fedavg", "rounds": 4, "options": QUICK_OPTIONS}
KEEP = {"keep": "updates,last-models,update-lengths"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_federation(tmp_path_factory.mktemp("rivals") / "banks", banks("abcd"))


def test_a_request_keeps_nothing_that_gives_a_leavers_record_back(folder, tmp_path):
    store = api.train(folder, tmp_path / "store", settings=SETTINGS | KEEP)
    store.forget("d", method="pga")
    kept = read_histories(store.path, read_manifest(store.path))
    owners = {name: sorted(records) for name, records in kept.items()}
    assert owners == {"updates": [*"abc"], "update-lengths": [*"abc"]}

    with pytest.raises(InputError, match="an earlier request has deleted it"):
        store.forget("c", method="pga")
    store.forget("c", method="federaser")
    assert store.forget("b", method="ulkd").residue == [*"dcb"]


def test_a_member_without_history_is_not_left_out_unsaid(folder, tmp_path):
    store = api.train(folder, tmp_path / "store", settings=SETTINGS | KEEP, without=["a"])
    for method in ("pga", "federaser"):
        with pytest.raises(InputError, match="of 'a', but training went without it"):
            store.forget("d", method=method)
    assert store.forget("d", method="ulkd").clients == [*"abc"]
    with pytest.raises(InputError, match="of 'a', but training went without it"):
        store.forget("a", method="ulkd")


def test_a_history_of_fedadam_is_not_taken_for_one_of_averaging(folder, tmp_path):
    with pytest.raises(InputError, match="'keep=last-models' needs a model that was trained by"):
        api.train(folder, tmp_path / "store", settings=KEEP)
    store = api.train(folder, tmp_path / "store", settings={"keep": "updates", "rounds": 2})
    with pytest.raises(InputError, match="the trainer 'fedadam' does not"):
        store.forget("d", method="ulkd", settings={"trainer": "fedavg"})


def test_the_options_of_a_method_that_is_not_run_do_not_bind_the_trainer(folder, tmp_path):
    store = api.train(folder, tmp_path / "store", settings=SETTINGS)
    before = store.status().model.sha256
    assert store.update(settings={"trainer": "fedadam"}).model.sha256 != before
