"""Requests for nodes, edges and features: on one machine, and filed at a member."""

import shutil

import pytest

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.reader import read_histories
from server_app.intake import Intake
from tests.banks import (
    QUICK,
    banks,
    column,
    files_in,
    text,
    trained,
    with_cell,
    write_client,
)
from tests.erasing import request_file, sha256, without
from tests.memorising import LEAVER
from tests.sites import HASTY, Sites

SHARED, FEW_STEPS = "both-1", {"options": {"scrub": {"steps": 4}, "megu": {"steps": 4}}}


def clients():
    own = banks()
    for name in "ab":
        own[name]["nodes"] = [*own[name]["nodes"], [SHARED, *own[name]["nodes"][1][1:]]]
    return own


@pytest.fixture
def store(tmp_path):
    return trained(tmp_path, clients())


@pytest.fixture
def nodes(tmp_path):
    return lambda *ids: request_file(tmp_path, "nodes", ids)


def content_of(store):
    return {name: own for name, own in files_in(store.path).items() if "lock" not in name}


def test_a_customer_of_several_members_goes_only_where_it_is_named(store, nodes, tmp_path, capsys):
    call = ["forget", str(store.path), "--nodes", str(nodes(SHARED)["nodes"]), "--method=retrain"]
    assert main([*call, "--at", "a", "--yes"]) == 0
    assert "Another member's copy" in capsys.readouterr().out
    never = clients() | {"a": without(clients()["a"], "nodes", [SHARED])}
    assert sha256(store) == sha256(trained(tmp_path / "one", never))
    assert main([*call, "--at", "a", "--at", "b", "--yes"]) == 0
    assert sha256(store) == sha256(trained(tmp_path / "both", banks()))


@pytest.mark.parametrize(
    ("kind", "items", "how", "message"),
    [
        ("nodes", ["a-001", "A-002"], {}, r"line 3, column 'id': a has never held"),
        ("nodes", [SHARED, "a-001"], {"at": ["a", "b"]}, r"line 3, .* b has never held"),
        ("edges", [("a-001", "b-001")], {}, r"line 2, column 'target'"),
        ("features", [("a-001", "x0"), ("a-001", "label")], {}, r"line 3, .* never had this feat"),
        ("nodes", [], {}, "names no nodes"),
        ("nodes", [SHARED, *(f"a-{n:03}" for n in range(40))], {}, "Forget the client instead"),
        ("nodes", ["a-001"], {"at": "z"}, "unknown member 'z'"),
        ("nodes", ["a-001"], {"at": ()}, "at least one client"),
        ("nodes", ["a-001"], {"clients": "b"}, "of one kind"),
        ("nodes", ["a-001"], {"method": "regen"}, "forgets whole clients, and not nodes"),
        ("edges", [("a-001", "a-004")], {"method": "scrub"}, "and not edges"),
        ("edges", [("a-001", "a-002")], {"method": "megu"}, "not in its tables"),
    ],
)
def test_a_wrong_request_changes_nothing(kind, items, how, message, store, tmp_path, capfd):
    before = content_of(store)
    with pytest.raises(InputError, match=message) as caught:
        store.forget(**{"at": "a"} | how, **request_file(tmp_path, kind, items))
    assert content_of(store) == before
    assert "-00" not in str(caught.value) + capfd.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        "a-001\na-002\n",
        "\ufeffID\r\n a-002 \r\n\r\na-001\r\na-002\r\n",
        'Erasures, March\n\nreason;Id\nleft;a-001\n"died, 3 May";a-002\n',
    ],
)
def test_a_file_may_be_saved_in_any_way(content, store, nodes, tmp_path):
    (typed := tmp_path / "typed.txt").write_text(content)
    assert store.plan(at="a", nodes=typed) == store.plan(at="a", **nodes("a-001", "a-002"))


@pytest.mark.parametrize(
    ("content", "message"),
    [("a-001\nid\na-002\n", "line 1: an id above"), ("id,feature\na-001,x0\n", "as --features")],
)
def test_a_file_that_would_erase_too_little_or_too_much_is_refused(
    content, message, store, tmp_path
):
    (typed := tmp_path / "typed.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        store.forget(at="a", nodes=typed)


def test_the_ids_column_may_be_renamed_but_not_replaced(store, nodes, tmp_path):
    erased = store.forget(at="a", **nodes("a-001")).model.sha256
    moved = api.Store(store.path, columns=api.Columns(id="account"))

    def export(prefix):
        for name, tables in clients().items():
            rows = [[prefix + row[0], *row[1:]] for row in tables["nodes"][1:]]
            edges = [[prefix + end for end in row] for row in tables["edges"][1:]]
            header = ["account", *tables["nodes"][0][1:]]
            write_client(tmp_path / "banks" / name, {"nodes": [header, *rows], "edges": edges})

    export("new ")
    with pytest.raises(InputError, match="erased data would come back"):
        moved.forget(again=1)
    export("")
    assert moved.forget(again=1).model.sha256 == erased


def test_a_client_may_lose_its_last_inner_edge(nodes, tmp_path):
    own = clients()
    outside = [[f"a-{n:03}", "elsewhere"] for n in range(2, 30)]
    own["a"]["edges"] = [["source", "target"], ["a-000", "a-001"], *outside]
    assert trained(tmp_path, own).forget(at="a", **nodes("a-000")).requests[0].state == "done"


def test_a_request_that_was_filed_but_not_recorded_is_found(store, nodes, monkeypatch):
    with monkeypatch.context() as crashing:
        crashing.setattr(Intake, "record", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            store.forget(at="a", **nodes("a-001"))
    assert store.status().requests == []
    assert [(own.subject, own.state) for own in store.resume().requests] == [
        ("1 node at a", "done")
    ]


def test_a_plan_shows_what_the_model_loses_and_files_nothing(tmp_path, nodes):
    own = clients()
    own["a"]["nodes"] = with_cell(own["a"]["nodes"], 0, "label", "unicorn")
    before = content_of(store := trained(tmp_path, own))
    plan = str(store.plan(at="a", **nodes("a-000")))
    assert "Forget 1 node at a" in plan
    assert "loses the classes: unicorn" in plan
    assert content_of(store) == before


def test_queued_requests_are_served_by_one_model(store, nodes, tmp_path):
    old = sha256(store)
    store.forget(at="a", **nodes("a-001"), queue=True, reference="case 1")
    store.forget(at="a", **nodes("a-001"), queue=True)
    store.forget(at="b", **request_file(tmp_path, "features", [("b-001", "X0")]), queue=True)
    status = store.forget("c", queue=True)
    assert ([own.state for own in status.requests], sha256(store)) == (["pending"] * 3, old)
    assert "1 feature at b" in store.predict(tmp_path / "banks/a").notes[-2]
    store.resume(reference="batch")
    first, *others = store.report(tmp_path / "report").requests
    assert {own.model_sha256 for own in [first, *others]} == {sha256(store)}
    assert [own.reference for own in [first, *others]] == ["case 1", "batch", "batch"]


def test_a_customer_who_came_after_training_or_in_an_older_store_can_be_erased(
    store, nodes, tmp_path
):
    shutil.rmtree(store.path / "clients")
    own = clients()["a"]
    write_client(
        tmp_path / "banks/a", own | {"nodes": [*own["nodes"], ["new", "", "", "x", "", ""]]}
    )
    store.forget(at="a", **nodes("new"), method="retrain")
    assert sha256(store) == sha256(trained(tmp_path / "never", clients()))


def test_edges_without_a_header_lose_an_erased_node_too(nodes, tmp_path):
    own = clients()
    own["a"]["edges"] = text(own["a"]["edges"][1:])
    (store := trained(tmp_path, own)).forget(at="a", **nodes("a-000"), method="retrain")
    never = clients() | {"a": without(clients()["a"], "nodes", ["a-000"])}
    assert sha256(store) == sha256(trained(tmp_path / "never", never))


@pytest.mark.parametrize("lost", ["key", "000001*", "."])
def test_a_lost_record_never_lets_erased_data_back(lost, store, nodes):
    store.forget(at="a", **nodes("a-001"))
    folder = store.path / "clients/a/erasures"
    shutil.rmtree(folder) if lost == "." else next(folder.glob(lost)).unlink()
    assert store.verify().replay.outcome == "cannot replay"
    with pytest.raises(InputError, match="erased data could come back"):
        store.forget("c")
    assert store.forget("a").clients == ["b"]
    assert not (store.path / "clients/a").exists()


@pytest.mark.parametrize("method", ["scrub", "megu", "recovery"])
def test_an_approximate_erasure_says_so_until_it_is_served_again(method, nodes, tmp_path):
    store = trained(tmp_path, clients(), keep="updates")
    how = {"at": "a", **nodes("a-000", "a-001", "a-002"), "method": method, "settings": FEW_STEPS}
    status = store.forget(**how)
    assert (status.inexact, status.residue) == ([1], [])
    assert "`forget --again 1`" in status.warnings[0]
    assert sorted(read_histories(store.path, read_manifest(store.path))["updates"]) == ["b", "c"]
    with pytest.raises(InputError, match="erased already"):
        store.forget(**how)
    assert store.forget(again=1, method="retrain").warnings == []
    never = clients() | {"a": without(clients()["a"], "nodes", ["a-000", "a-001", "a-002"])}
    assert sha256(store) == sha256(trained(tmp_path / "never", never))


@pytest.mark.parametrize(("method", "verdict"), [("recovery", "leak"), ("rebuild", "no leak")])
def test_the_audit_tells_nodes_that_are_left_from_those_that_are_gone(
    method, verdict, memorising, nodes, tmp_path
):
    store = api.Store(shutil.copytree(memorising.path, tmp_path / "copy"))
    ids = store.predict(memorising.path.parent / "tables" / LEAVER).ids
    status = store.forget(at=LEAVER, **nodes(*ids[: 2 * len(ids) // 3]), method=method, audit=True)
    assert status.requests[0].verdict == f"{verdict} found"
    assert (status.remedy or "").endswith("--again 1 --yes") == (verdict == "leak")


@pytest.fixture
def sites(tmp_path, monkeypatch):
    return Sites(tmp_path / "sites", clients(), monkeypatch)


def erase(sites, name, what, *more):
    ((kind, path),) = what.items()
    data = ["--data", str(sites.federation / name), f"--{kind}", str(path)]
    return main(["erase", str(sites[name].state), *data, *(more or ["--yes"])])


def test_a_member_files_a_request_and_the_server_learns_how_many(sites, store, nodes, tmp_path):
    deployed, state = sites.train(), api.State(sites["a"].state)
    with pytest.raises(InputError, match="ids stay at their member"):
        deployed.forget(at="a", **nodes("a-001"))
    write_client(sites.federation / "a", without(clients()["a"], "nodes", ["a-001"]))
    assert erase(sites, "a", nodes("a-001", "a-002"), "--dry-run") == 0
    assert state.waiting() == []
    assert erase(sites, "a", nodes("a-001", "a-002")) == 0
    assert erase(sites, "a", nodes("a-003", "a-0004")) == 2
    with pytest.raises(InputError, match="are new to this member"):
        state.erase(sites.federation / "b", **nodes("b-001"))
    with pytest.raises(InputError, match="amuont"):
        api.Store(deployed.path, columns=api.Columns(ignore="amuont")).resume()
    assert "still holds 2 nodes" in state.predict(sites.federation / "a").notes[-1]
    assert deployed.plan().subject == "2 nodes at a"

    write_client(sites.federation / "a", clients()["a"])
    (request,) = deployed.resume(reference="case 9").requests
    assert (request.kind, request.state, request.guarantee) == ("nodes", "done", "exact")
    store.forget(at="a", **nodes("a-001", "a-002"))
    assert sha256(deployed) == state.model().sha256 == sha256(store)
    assert (state.waiting(), deployed.resume().head) == ([], deployed.status().head)
    written = b"".join((files_in(deployed.path) | files_in(state.path)).values())
    assert not [node for node in column(clients()["a"]["nodes"], "id") if node.encode() in written]


def test_a_filed_request_is_served_with_any_other_and_holds_in_a_new_store(sites, nodes, tmp_path):
    deployed = sites.train()
    erase(sites, "a", nodes("a-001"))
    status = deployed.forget("c", method="retrain")
    assert [own.subject for own in status.requests] == ["c", "1 node at a"]
    erase(sites, "b", nodes("b-001"))
    assert deployed.verify().passed
    anew = api.train(api.Deployment("link", ["a", "b"]), tmp_path / "anew", settings=QUICK)
    never = {name: without(clients()[name], "nodes", [f"{name}-001"]) for name in "ab"}
    assert sha256(anew) == sha256(trained(tmp_path / "never", never))
    assert anew.resume().requests == []


def test_a_member_that_is_off_is_not_taken_to_have_no_requests(sites, nodes):
    deployed = sites.train()
    erase(sites, "a", nodes("a-001"))
    sites["a"].online = False
    with pytest.raises(FedunlearnError, match="--without"):
        deployed.resume(settings=HASTY)
    assert deployed.resume(without="a").requests == []
    sites["a"].online = True
    assert deployed.resume().requests[0].state == "done"


def test_a_new_machine_needs_the_old_ones_record(sites, nodes):
    deployed = sites.train()
    erase(sites, "a", nodes("a-001"))
    deployed.resume()
    old, sites.members["a"] = sites["a"], sites.add("a")
    old.online = False
    deployed.rebind("a", sites["a"].key_file)
    assert erase(sites, "a", nodes("a-002")) == 2
    with pytest.raises(InputError, match="Restore the folder 'erasures'"):
        deployed.forget("c")
    with pytest.raises(InputError, match="Restore the folder 'erasures'"):
        api.check(api.Deployment("link", "a"))
    shutil.copytree(old.state / "erasures", sites["a"].state / "erasures")
    assert deployed.resume().clients == ["a", "b"]
