"""Who takes part in a deployment, and what each one ends up with."""

import shutil
import tomllib

import numpy as np
import pytest
import torch

from fedunlearn import api
from fedunlearn.cli.main import main
from fedunlearn.deployment.keys import fingerprint, read_public_key
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.standing import bound_keys
from strategies import exchange, roll_call
from tests.banks import QUICK, banks, files_in, trained, write_federation
from tests.real_data import ROOT
from tests.sites import HASTY, Sites

KEEP = {"keep": "sampler,updates", "options": {"regen": {"sampler-rounds": 1}}}


@pytest.fixture
def sites(tmp_path, monkeypatch):
    return Sites(tmp_path, banks("abc"), monkeypatch)


@pytest.fixture
def inline(tmp_path):
    return trained(tmp_path / "inline", banks("abc"))


def sha256(store):
    return store.status().model.sha256


def held_by(node):
    return api.State(node.state).model().sha256


def events(store, event):
    return [entry for entry in read_manifest(store.path).ledger if entry.event == event]


@pytest.mark.parametrize("method", ["rebuild", "retrain", "recovery", "regen", "regen-dp"])
def test_the_models_are_the_inline_engines_and_each_member_gets_them(method, sites, tmp_path):
    settings = KEEP | {"options": QUICK["options"] | KEEP["options"]}
    store, inline = sites.train(settings), trained(tmp_path / "inline", banks("abc"), **settings)
    first = sha256(inline)
    assert [sha256(store), *map(held_by, sites.nodes)] == [first] * 4
    for state in (sites["c"].state, inline.path / "clients/c"):
        state.mkdir(parents=True, exist_ok=True)
        (state / "noise-key").write_text("the same secret")

    status, expected = store.forget("c", method=method), inline.forget("c", method=method)
    assert (status.model.sha256, status.accuracy) == (expected.model.sha256, expected.accuracy)
    assert [held_by(node) for node in sites.nodes] == [sha256(inline), sha256(inline), first]
    assert [(entry.sha256, entry.confirmed) for entry in events(store, "delivered")] == [
        (first, ["a", "b", "c"]),
        (sha256(inline), ["a", "b"]),
    ]
    assert sites["a"].files == ["model.safetensors"]
    assert sites["c"].files == ["model.safetensors", "noise-key"]
    own, central = (
        holder.predict(sites.federation / "a") for holder in (api.State(sites["a"].state), store)
    )
    np.testing.assert_array_equal(own.probabilities, central.probabilities)
    assert any("approximately" in note for note in own.notes) == (
        method not in ("rebuild", "retrain")
    )


def test_training_needs_two_messages_beside_its_rounds(sites):
    sites.train()
    rounds = [("find_gradient", number) for number in range(1, 5)]
    assert sites["a"].steps == [("survey", 0), *rounds, ("replace_copy", 0)]
    assert len(sites["a"].received) == 6


@pytest.mark.parametrize("online", [True, False])
def test_a_leaver_gets_nothing_even_after_the_superlink_gave_all_new_ids(online, sites):
    store = sites.train()
    for node in sites.nodes:
        node.id, node.received = node.id + 5000, []
    sites["c"].online = online
    store.plan("c")
    store.forget("c")
    store.forget("b")
    assert sites["c"].received == []


def test_strangers_and_impostors_get_no_message_and_no_vote(sites, inline):
    others = [sites.add("z", data="a"), sites.add("b", data="c", registered_as="z")]
    store = sites.train()
    assert sha256(store) == sha256(inline)

    sites["b"].online = False
    others += [sites.add("b"), sites.add("b", registered_as="")]
    with pytest.raises(FedunlearnError, match=r"b: not online .* registered as 'b', but with"):
        store.forget("c", settings=HASTY)
    assert [node.received for node in others] == [[]] * 4


@pytest.mark.parametrize("insecure", [False, True])
def test_nodes_without_a_registered_name_are_asked_for_it(insecure, inline, tmp_path, monkeypatch):
    sites = Sites(tmp_path, banks("abc"), monkeypatch, insecure=insecure, named=False)
    stranger, twin = sites.add("z", data="a"), sites.add("b", data="c")
    with pytest.raises(FedunlearnError, match="both go by the name b"):
        sites.train()
    twin.online = False
    store = sites.train()
    assert sha256(store) == sha256(inline)
    assert stranger.steps == twin.steps == []
    key = "" if insecure else fingerprint(read_public_key(sites["b"].key_file))
    assert bound_keys(read_manifest(store.path).ledger)["b"] == key


@pytest.mark.parametrize("old_one_lives", [False, True])
def test_without_tls_a_new_node_takes_only_a_dead_ones_place(
    old_one_lives, inline, tmp_path, monkeypatch
):
    monkeypatch.setattr(roll_call, "GRACE_SECONDS", 0.2)
    sites = Sites(tmp_path, banks("abc"), monkeypatch, insecure=True)
    sites.add("a").fault = lambda message, answer: None  # dead, and still listed

    def second_node_starts(message, answer):
        if len(sites["b"].steps) == 2 and len(sites.nodes) == 4:
            sites.add("b")
        return answer(message) if old_one_lives or len(sites.nodes) == 4 else None

    sites["b"].fault = second_node_starts
    if old_one_lives:
        with pytest.raises(FedunlearnError, match="both go by the name b"):
            sites.train()
        assert sites.nodes[-1].steps == []
    else:
        assert sha256(sites.train()) == sha256(inline) == held_by(sites.nodes[-1])


def test_a_dead_node_does_not_use_up_the_members_time(inline, tmp_path, monkeypatch):
    for module in (roll_call, exchange):
        monkeypatch.setattr(module, "GRACE_SECONDS", 1.5)
    sites = Sites(tmp_path, banks("abc"), monkeypatch, insecure=True)
    sites.add("z").fault = lambda message, answer: None
    assert sha256(sites.train({"timeout": 0.75})) == sha256(inline)


def test_a_store_with_keys_never_falls_back_to_names(sites):
    store = sites.train()
    sites.insecure, sites["a"].online = True, False
    impostor = sites.add("a")
    with pytest.raises(FedunlearnError, match="no reply from a"):
        store.forget("c", settings=HASTY)
    assert impostor.received == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "x"}, "b: its SuperNode has the name 'x'"),
        ({"state": ""}, "b: its SuperNode has no 'state'"),
        ({"state": "/dev/null/state"}, "b: its state folder cannot be written to"),
        ({"data": "/nowhere"}, "b: its folder is missing"),
    ],
)
def test_a_wrong_node_config_is_named(change, message, sites):
    sites["b"].config |= change
    with pytest.raises(InputError, match=message):
        sites.train()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_error_that_does_not_name_its_member_gets_the_name(sites):
    with pytest.raises(InputError, match=r"^a: setting 'device'"):
        sites.train({"device": "cuda"})


def test_a_replaced_machine_is_rebound_and_the_old_one_is_out(sites, inline):
    store, old, new = sites.train(), sites["b"], sites.add("b")
    old.received = []
    with pytest.raises(InputError, match="is the key of a"):
        store.rebind("b", sites["a"].key_file)
    strangers = [sites.add("b", registered_as="z"), sites.add("z", registered_as="")]
    new.online, before = False, files_in(store.path)
    for node in (*strangers, new):
        with pytest.raises(FedunlearnError, match="Nothing is changed"):
            store.rebind("b", node.key_file, settings=HASTY)
        assert ("replace_copy", 0) not in node.steps
    assert files_in(store.path) == before

    new.online = True
    new.die_at("replace_copy")
    with pytest.raises(FedunlearnError, match="The new key is recorded"):
        store.rebind("b", new.key_file, settings=HASTY)
    assert store.status().unconfirmed == ["b"]
    new.online = True
    assert main(["rebind", str(store.path), "b", "--key", str(new.key_file)]) == 0
    assert (held_by(new), store.status().unconfirmed) == (sha256(store), [])
    assert store.forget("c").model.sha256 == inline.forget("c").model.sha256
    assert old.received == []
    with pytest.raises(InputError, match="unknown member 'c'"):
        store.rebind("c", old.key_file)


def test_a_new_machine_gets_no_model_that_a_request_is_about_to_replace(sites):
    store = sites.train()
    sites["b"].online = False
    with pytest.raises(FedunlearnError, match="pending"):
        store.forget("c", settings=HASTY)
    new = sites.add("b")
    store.rebind("b", new.key_file)
    assert new.steps == [("end_task", 0)]
    assert store.resume(settings={"timeout": 60}).model.sha256 == held_by(new)


def test_going_on_without_a_member_is_a_choice_that_the_ledger_keeps(sites, inline):
    store = sites.train()
    old, sites["b"].online = sha256(store), False
    for attempt in (lambda: store.forget("c", settings=HASTY), store.resume):
        with pytest.raises(FedunlearnError, match=r"no reply from b(?s:.*)--without"):
            attempt()
    assert "Left out this time: b." in str(store.plan(without="b"))
    status = store.resume(without="b", settings={"timeout": 60})
    assert status.model.sha256 == inline.forget(["b", "c"]).model.sha256
    assert (status.clients, status.absent, status.unconfirmed) == (["a"], ["b"], ["b"])
    assert (events(store, "served")[0].absent, held_by(sites["b"])) == (["b"], old)

    sites["b"].online = True
    assert store.resume().unconfirmed == []
    assert held_by(sites["b"]) == sha256(store)
    assert store.forget("c", method="rebuild").clients == ["a", "b"]


def test_those_who_did_confirm_are_on_record_when_another_fails(sites):
    store = sites.train()
    sites["b"].die_at("replace_copy")
    with pytest.raises(FedunlearnError, match="pending"):
        store.forget("c", settings=HASTY)
    receipt = events(store, "delivered")[-1]
    assert (receipt.confirmed, receipt.sha256) == (["a"], held_by(sites["a"]))
    assert "b: not online" in store.plan(settings={"timeout": 600}).problems[0]


def test_an_approximate_method_goes_on_only_without_those_who_are_not_in_the_model(tmp_path):
    federation = write_federation(tmp_path / "banks", banks("abcd"))
    store = api.train(federation, tmp_path / "store", settings=QUICK | KEEP, without="b")
    with pytest.raises(InputError, match="which 'a' is in"):
        store.forget("d", method="regen", without="a")
    assert store.forget("d", method="regen-dp").clients == ["a", "b", "c"]
    assert store.forget("b", method="regen").clients == ["a", "c"]


def test_a_store_stays_with_its_members_or_its_folder(sites, inline):
    with pytest.raises(InputError, match="hold copies"):
        api.Store(sites.train().path, federation=sites.federation).forget("c")
    with pytest.raises(InputError, match="trained on a SuperLink"):
        api.Store(inline.path, federation=sites.deployment).rebind("a", sites["a"].key_file)


def test_a_member_that_training_went_without_needs_its_key_first(sites):
    sites["b"].online = False
    store = sites.train(without="b")
    assert events(store, "trained")[0].absent == ["b"]
    sites["b"].online = True
    with pytest.raises(InputError, match="b is bound to no key"):
        store.forget("c")
    assert sites["b"].received == []


@pytest.mark.parametrize(
    ("without", "message"), [("c", "unknown remaining member 'c'"), (["a", "b"], "no member")]
)
def test_a_wrong_choice_of_absentees_changes_nothing(without, message, inline):
    before = files_in(inline.path)
    with pytest.raises(InputError, match=message):
        inline.forget("c", without=without)
    assert files_in(inline.path) == before


def test_a_member_predicts_from_its_state_folder_with_the_stores_columns(sites, tmp_path, capsys):
    store = sites.train(columns=api.Columns(ignore="amount"))
    state, tables = sites["a"].state, str(sites.federation / "a")
    main(["predict", str(store.path), tables, "--out", str(tmp_path / "central.csv")])
    shutil.rmtree(store.path)
    assert main(["predict", str(state), tables, "--out", str(state / "own.csv")]) == 0
    assert (state / "own.csv").read_text() == (tmp_path / "central.csv").read_text()
    assert main(["status", str(state), "--json"]) == 0
    assert held_by(sites["a"]) in capsys.readouterr().out

    content = (state / "model.safetensors").read_bytes()
    (state / "model.safetensors").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert main(["status", str(state)]) == 1
    assert "damaged" in capsys.readouterr().err


def test_flwr_run_has_the_commands_defaults_and_options(sites, tmp_path):
    defaults = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]["config"]

    def flwr_run(**typed):
        assert typed.keys() <= defaults.keys()
        sites.run(None, defaults | typed, typed)

    store = str(tmp_path / "store")
    columns = {"ignore-column": '["amount"]'}
    flwr_run(task="train", store=store, member="a, b,c", rounds=4, seed=3, superlink="x", **columns)
    flwr_run(task="forget", store=store, client="c", method="retrain")
    inline = api.train(
        sites.federation,
        tmp_path / "inline",
        columns=api.Columns(ignore="amount"),
        settings={"rounds": 4, "seed": 3},
    )
    assert sha256(api.Store(store)) == inline.forget("c", method="retrain").model.sha256
    assert api.Store(store).status().superlink == "x"
    with pytest.raises(InputError, match="no members on a SuperLink"):
        flwr_run(task="forget", store=str(inline.path), client="b")
    with pytest.raises(InputError, match="absolute path"):
        flwr_run(task="forget", store="store", client="b")
    with pytest.raises(InputError, match="is a member's, but this task simulates"):
        flwr_run(out=str(tmp_path))
