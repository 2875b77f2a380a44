import shutil

import pytest

from fedunlearn import api
from fedunlearn.errors import InputError
from fedunlearn.models.gcn import GCN
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.reader import read_histories
from tests.banks import QUICK, bank, banks, column, files_in, trained, with_column, write_client

OPTIONS = QUICK["options"] | {"regen": {"sampler-rounds": 1, "recovery-rounds": 1}}


class NoLinear:
    initial, logits = GCN.initial, GCN.logits


NO_LINEAR = NoLinear()


@pytest.fixture
def store(tmp_path):
    return trained(tmp_path, banks("abcd"), keep="sampler,updates", options=OPTIONS)


def states(store):
    return [(r.leavers, r.state, r.method, r.guarantee) for r in store.status().requests]


@pytest.mark.parametrize(
    ("clients", "how", "message"),
    [
        ("A", {}, "unknown client 'A'. Did you mean 'a'"),
        (["a", "z"], {}, "unknown client 'z'"),
        (list("abcd"), {}, "no client would remain"),
        ([], {}, "at least one client"),
        ("a", {"method": "rebuilt"}, "Did you mean 'rebuild'"),
        ("a", {"method": "none"}, "is a control for experiments"),
        ("a", {"settings": {"seed": 1}}, "'seed' was fixed by `train`"),
        ("a", {"settings": {"options": {"rebuild": {"skech": 1}}}}, "Did you mean 'sketch'"),
    ],
)
def test_a_request_that_cannot_be_served_changes_nothing(clients, how, message, store):
    before = files_in(store.path)
    with pytest.raises(InputError, match=message):
        store.forget(clients, **how)
    assert files_in(store.path) == before


def test_a_plan_changes_nothing_and_foresees_problems(store, tmp_path):
    before = files_in(store.path)
    shutil.rmtree(tmp_path / "banks/b")
    plan = store.plan("c")
    assert (plan.method, plan.guarantee, plan.remaining) == ("rebuild", "exact", ["a", "b", "d"])
    assert "b: its folder is missing" in plan.problems[0]
    assert "approximate" in str(store.plan("c", method="regen"))
    assert files_in(store.path) == before


def test_clients_leave_again_and_again_down_to_the_last(store, tmp_path):
    tables = files_in(tmp_path / "banks")
    for name in "bdc":
        store.forget(name)
    assert store.status().clients == ["a"]
    assert states(store) == [([name], "done", "rebuild", "exact") for name in "bdc"]
    with pytest.raises(InputError, match="forgotten already, by request 2"):
        store.forget("d")
    assert files_in(tmp_path / "banks") == tables

    manifest = read_manifest(store.path)
    digests = [entry.digest() for entry in manifest.ledger]
    assert [*(entry.previous for entry in manifest.ledger), manifest.head] == ["", *digests]


@pytest.mark.parametrize("method", ["regen", "regen-dp"])
def test_an_approximate_request_deletes_the_leavers_history_and_can_be_made_exact(method, store):
    status = store.forget("c", method=method)
    assert "approximate" in status.warnings[0]
    kept = read_histories(store.path, read_manifest(store.path))
    assert (list(kept["updates"]), list(kept["sampler"])) == (["a", "b", "d"], [""])
    assert len(files_in(store.path / "models")) == 2
    assert not (store.path / "clients/c").exists()

    store.forget("d", method=method)
    with pytest.raises(InputError, match="Only an exact method"):
        store.forget("c", method=method)
    assert store.forget("c").warnings == []
    assert len(files_in(store.path / "models")) == 1
    with pytest.raises(InputError, match="an earlier request has deleted it"):
        store.forget("b", method=method)


def test_privacy_noise_does_not_follow_from_the_seed(store, tmp_path):
    copies = [api.Store(shutil.copytree(store.path, tmp_path / str(n))) for n in range(4)]
    methods = ["regen", "regen", "regen-dp", "regen-dp"]
    found = [c.forget("c", method=m).model.sha256 for c, m in zip(copies, methods, strict=True)]
    assert found[0] == found[1] != found[2] != found[3]


def test_a_method_that_needs_a_history_names_the_setting(tmp_path):
    with pytest.raises(InputError, match="only with --set keep=sampler,updates"):
        trained(tmp_path, banks()).forget("c", method="regen-dp")


def test_a_method_that_needs_the_leaver_is_refused_without_it(store, tmp_path):
    shutil.rmtree(tmp_path / "banks/c")
    with pytest.raises(InputError, match="needs the leavers to take part"):
        store.forget("c", method="regen")
    assert states(store) == []


def test_a_backbone_without_rebuild_is_retrained(tmp_path):
    store = trained(tmp_path, banks(), backbone=f"{__name__}:NO_LINEAR", options={})
    with pytest.raises(InputError, match="has no 'rebuild'"):
        store.forget("c", method="rebuild")
    assert store.forget("c").requests[0].method == "retrain"


def test_a_second_leaver_frees_a_request_that_waits_for_it(store, tmp_path):
    shutil.rmtree(tmp_path / "banks/b")
    with pytest.raises(InputError, match=r"(?s)b: its folder is missing.*pending"):
        store.forget("c")
    assert "Request 1 is pending" in store.predict(tmp_path / "banks/a").notes[-1]
    with pytest.raises(InputError, match="pending as an exact one"):
        store.resume(method="recovery")
    store.forget("b")
    assert states(store) == [([name], "done", "rebuild", "exact") for name in "cb"]


def rewrite(folder, change):
    for name in "abcd":
        write_client(folder / name, bank(name) | {"nodes": change(bank(name)["nodes"])})


def test_a_column_that_later_exports_add_is_used_only_if_asked_for(store, tmp_path):
    rewrite(tmp_path / "banks", lambda rows: with_column(rows, "Closed as", column(rows, "label")))
    assert "Left unread: Closed as" in str(store.plan("d"))
    store.forget("d")
    assert store.predict(write_client(tmp_path / "as before", bank("a"))).ids

    widened = api.Store(store.path, columns=api.Columns(keep="closed_as"))
    assert "gains the columns: Closed as" in str(widened.plan("c"))
    widened.forget("c")
    with pytest.raises(InputError, match="needs the columns 'Closed as'"):
        store.predict(tmp_path / "as before")


def test_a_lost_column_and_a_moved_federation_can_be_dealt_with(store, tmp_path):
    rewrite(tmp_path / "banks", lambda rows: [row[:-1] for row in rows])
    with pytest.raises(InputError, match="--ignore-column amount"):
        store.forget("c", method="retrain")
    moved = (tmp_path / "banks").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="--federation"):
        store.resume()
    api.Store(store.path, federation=moved, columns=api.Columns(ignore=["amount"])).resume()
    store.forget("d")
    assert states(store) == [
        (["c"], "done", "retrain", "exact"),
        (["d"], "done", "rebuild", "exact"),
    ]


def test_a_mistyped_option_does_not_harm_the_model_in_use(store, tmp_path):
    for wrong in ({"columns": api.Columns(ignore="amuont")}, {"federation": tmp_path}):
        with pytest.raises(InputError, match=r"'amuont': no client has|--federation"):
            api.Store(store.path, **wrong).forget("c")
    assert states(store) == []
    with pytest.raises(InputError, match="no column 'acount'"):
        api.Store(store.path, columns=api.Columns(id="acount")).forget("c")
    assert store.predict(tmp_path / "banks/a").ids
    assert api.Store(store.path, columns=api.Columns(id="id")).resume().clients == list("abd")


def test_a_problem_is_told_once_where_a_new_column_is_named(store, tmp_path):
    rewrite(tmp_path / "banks", lambda rows: with_column(rows, "extra", lambda n: n % 2))
    nodes = with_column(bank("a")["nodes"], "x0", lambda n: n / 2 if n else "12 kg")
    write_client(tmp_path / "banks/a", bank("a") | {"nodes": nodes})
    plan = api.Store(store.path, columns=api.Columns(ignore="extra")).plan("c")
    assert len(plan.problems) == 1


def test_naming_a_method_makes_the_model_anew(store, tmp_path):
    store.forget("d")
    never = trained(tmp_path / "never", banks("abc")).status()
    assert store.forget("d", method="retrain").model.sha256 == never.model.sha256


def test_a_request_is_served_even_if_one_class_and_no_feature_remain(tmp_path):
    nodes = with_column([row[:3] for row in bank("a")["nodes"]], "label", lambda n: "retail")
    clients = {
        "a": bank("a") | {"nodes": with_column(nodes, "region", lambda n: "north")},
        "b": bank("b") | {"nodes": [row[:3] for row in bank("b")["nodes"]]},
    }
    store = trained(tmp_path, clients)
    store.forget("b")
    assert set(store.predict(tmp_path / "banks/b").labels) == {"retail"}
