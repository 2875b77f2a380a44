"""A year in service, on one machine and with members on their own."""

import numpy as np
import pytest

from fedunlearn import api
from tests.banks import QUICK, files_in, trained, write_client, write_federation
from tests.erasing import request_file, sha256, without
from tests.sites import Sites
from tests.year import ERASED, QUEUED, exports, with_other_erased_data

DEFAULTS = QUICK | {"rounds": 0, "patience": 2}


def year_on_one_machine(folder, spring, autumn):
    store = trained(folder, spring, **DEFAULTS)
    store.forget(at="a", **request_file(folder, "nodes", ERASED))
    store.forget("c")
    write_federation(folder / "banks", autumn)
    store.forget(at="b", queue=True, **request_file(folder, "nodes", QUEUED))
    store.update("d")
    return store


def year_in_a_deployment(folder, spring, autumn):
    with pytest.MonkeyPatch.context() as monkeypatch:
        sites = Sites(folder, spring, monkeypatch)
        store = sites.train(DEFAULTS)
        erase = {name: api.State(sites[name].state).erase for name in "ab"}
        erase["a"](sites.federation / "a", **request_file(folder, "nodes", ERASED))
        store.resume()
        store.forget("c")
        sites["c"].received.clear()
        write_federation(sites.federation, autumn)
        erase["b"](sites.federation / "b", **request_file(folder, "nodes", QUEUED))
        joiner = sites.add("d")
        store.update("d")
        assert store.verify().replay.outcome == "same"
        assert api.State(joiner.state).model().sha256 == sha256(store)
        assert sites["c"].received == []
    return store


def test_the_last_model_is_that_of_tables_that_never_had_the_erased_data(tmp_path):
    spring, autumn = exports()
    store = year_on_one_machine(tmp_path / "usual", spring, autumn)
    status = store.status()
    assert (status.clients, status.warnings) == (["a", "b", "d"], [])
    assert [(own.subject, own.state) for own in status.requests] == [
        ("3 nodes at a", "done"),
        ("c", "done"),
        ("2 nodes at b", "done"),
    ]
    assert store.verify().replay.outcome == "same"
    assert [name for name in files_in(store.path) if "safetensors" in name] == [
        status.model.path.removeprefix(f"{store.path}/")
    ]

    odd = [with_other_erased_data(tables) for tables in (spring, autumn)]
    assert sha256(year_on_one_machine(tmp_path / "odd", *odd)) == sha256(store)
    assert sha256(year_in_a_deployment(tmp_path / "deployed", *odd)) == sha256(store)

    never = {name: without(autumn[name], "nodes", ERASED + QUEUED) for name in "abd"}
    assert sha256(trained(tmp_path / "never", never, **DEFAULTS)) == sha256(store)
    kept = {name: autumn[name] for name in "abd"}
    assert sha256(trained(tmp_path / "kept", kept, **DEFAULTS)) != sha256(store)


def test_a_member_that_comes_back_still_has_its_erasures(tmp_path):
    spring, _ = exports()
    store = trained(tmp_path, spring)
    erased = store.forget(at="a", method="retrain", **request_file(tmp_path, "nodes", ERASED))
    store.forget("a")
    left = sorted(name for name in files_in(store.path) if "/a/" in name)
    assert [name.rpartition(".")[2] for name in left] == ["npy", "leavers/a/erasures/key"]
    assert len(np.load(store.path / left[0])) == len(ERASED)

    assert store.update().clients == ["b", "c"]
    write_client(tmp_path / "banks/a", spring["a"])
    assert "a was forgotten by request 2" in str(store.plan_update("a"))
    assert store.update("a").model.sha256 == erased.model.sha256
    assert not (store.path / "leavers/a").exists()
    assert store.verify().passed
    assert store.report(tmp_path / "report").requests[1].rejoined == ["a"]
    with pytest.raises(api.InputError, match="joined again"):
        store.forget(again=2)
    assert store.forget("a").clients == ["b", "c"]
