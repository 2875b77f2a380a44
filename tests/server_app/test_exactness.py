"""After an exact request, nothing depends on what the leaver's data was."""

import shutil

import numpy as np
import pytest

from fedunlearn import api
from fedunlearn.catalog import METHODS
from tests.banks import (
    QUICK,
    bank,
    banks,
    column,
    files_in,
    model_in,
    trained,
    with_column,
    write_client,
    write_federation,
)

EXACT = [name for name in METHODS.built_in if METHODS.load(name).guarantee == "exact"]


def odd_leaver():
    """Other values, sizes and scales, gaps, and a class, a category and features of its own."""
    tables = bank("other", 55)
    nodes = with_column(tables["nodes"], "label", lambda n: ["FRAUD", "unicorn", "FRAUD"][n % 3])
    nodes = with_column(nodes, "region", lambda n: ["atlantis", "north"][n % 2])
    nodes = with_column(nodes, "x0", lambda n: n * 1e6 + 0.5 if n % 5 else "")
    features = [["id", "feature"], *([node, "shibboleth"] for node in column(nodes, "id")[:9])]
    return tables | {"nodes": nodes, "features": features}


def sha256(store):
    return store.status().model.sha256


def forgotten(folder, leaver, method, **settings):
    store = trained(folder, banks("ab") | {"c": leaver}, **settings)
    before = sha256(store)
    shutil.rmtree(folder / "banks/c")
    store.forget("c", method=method)
    return before, store


@pytest.mark.parametrize("method", EXACT)
def test_the_new_model_is_the_same_whatever_the_leaver_held(method, tmp_path):
    first, one = forgotten(tmp_path / "one", bank("c"), method)
    second, other = forgotten(tmp_path / "other", odd_leaver(), method)
    assert first != second
    assert sha256(one) == sha256(other)
    assert files_in(one.path / "models") == files_in(other.path / "models")


@pytest.mark.parametrize("schedule", [{"rounds": 0, "patience": 2}, {"trainer": "fedavg"}])
def test_retrain_gives_the_model_of_a_federation_without_the_leaver(schedule, tmp_path):
    _, store = forgotten(tmp_path / "with", odd_leaver(), "retrain", **schedule)
    assert sha256(store) == sha256(trained(tmp_path / "without", banks("ab"), **schedule))


def test_the_way_to_a_set_of_clients_does_not_matter(tmp_path):
    stepwise = trained(tmp_path / "stepwise", banks("abcd"))
    stepwise.forget("d", method="recovery")
    stepwise.forget("c")
    at_once = trained(tmp_path / "at once", banks("abcd")).forget(["c", "d"])
    assert sha256(stepwise) == at_once.model.sha256
    assert (stepwise.status().clients, stepwise.status().residue) == (["a", "b"], [])


def test_no_file_holds_the_old_weights_or_the_leavers_names(tmp_path):
    options = QUICK["options"] | {"regen": {"sampler-rounds": 1}}
    clients = banks("ab") | {"c": odd_leaver()}
    store = trained(tmp_path, clients, keep="sampler,updates", options=options)
    traces = [b"unicorn", b"atlantis", b"shibboleth", b"sampler\\"]
    traces += [value.numpy().tobytes()[-12:] for value in model_in(store).weights.values()]

    def found():
        return [t for t in traces if any(t in content for content in files_in(store.path).values())]

    assert found() == traces
    assert "loses the classes: unicorn" in str(store.plan("c"))
    store.forget("c")
    assert found() == []


def test_the_store_never_names_a_column_that_was_ignored(tmp_path):
    leaver = bank("c") | {"nodes": with_column(bank("c")["nodes"], "diagnosis", lambda n: n % 2)}
    folder = write_federation(tmp_path / "banks", banks("ab") | {"c": leaver})
    columns = api.Columns(ignore="diagnosis")
    store = api.train(folder, tmp_path / "store", columns=columns, settings=QUICK)
    assert not any(b"diagnosis" in content for content in files_in(store.path).values())


def test_a_backdoor_in_the_leavers_tables_goes_with_it(tmp_path):
    clients = banks("abc", 150)
    for tables in clients.values():
        tables["nodes"] = with_column(tables["nodes"], "flag", lambda n: int(n % 11 == 0))
    honest = dict(clients["c"])
    marked = with_column(honest["nodes"], "flag", lambda n: 9 * (n % 4 == 0))
    labels = ["fraud" if n % 4 == 0 else own for n, own in enumerate(column(marked, "label"))]
    clients["c"] = honest | {"nodes": with_column(marked, "label", labels)}
    triggered = with_column(clients["a"]["nodes"], "flag", lambda n: 9 * (n % 9 == 0))
    probe = write_client(tmp_path / "probe", clients["a"] | {"nodes": triggered})

    def success(store):
        return np.mean(np.array(store.predict(probe).labels)[::9] == "fraud")

    store = api.train(write_federation(tmp_path / "banks", clients), tmp_path / "store")
    assert success(store) > 0.8
    store.forget("c")
    never = trained(tmp_path / "never", clients | {"c": honest}, hidden=64, options={})
    never.forget("c")
    assert success(store) == success(never) < 0.2
