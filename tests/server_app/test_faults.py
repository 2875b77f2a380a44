"""Members that are down, slow, restarted or wrong, and work that goes on afterwards."""

import math
from dataclasses import replace

import pytest
import torch
from flwr.app import Error, Message

from fedunlearn import api, wire
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.member import source
from strategies import exchange, resuming
from strategies.fedadam import FedAdam
from tests.banks import QUICK, bank, banks, files_in, trained, write_client
from tests.sites import HASTY, SiteGrid, Sites

OPTIONS = {"rebuild": {"patience": 2}, "regen": {"sampler-rounds": 2, "recovery-rounds": 3}}
KEEP = {"keep": "sampler,updates", "options": OPTIONS}


class OwnTrainer(FedAdam):
    """It does not say what it remembers."""


@pytest.fixture(autouse=True)
def every_round_is_saved(monkeypatch):
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", 0)


@pytest.fixture
def sites(tmp_path, monkeypatch):
    return Sites(tmp_path, banks("abc"), monkeypatch)


@pytest.fixture
def inline(tmp_path):
    return lambda **settings: trained(tmp_path / "inline", banks("abc"), **settings)


def outcome(store):
    status = store.status()
    tensors = sorted(files_in(store.path / "models").values())
    return tensors, [(request.state, request.rounds) for request in status.requests]


def changed(change):
    """Spoil a reply's parcel."""

    def spoil(message, reply):
        parcel = change(wire.unpack(reply.content, "b"))
        return Message(wire.pack({"b": parcel}), reply_to=message)

    return spoil


def tensors(change):
    def each(parcel):
        arrays = {g: {k: change(v) for k, v in own.items()} for g, own in parcel.arrays.items()}
        return replace(parcel, arrays=arrays)

    return changed(each)


def values(**new):
    return changed(lambda parcel: replace(parcel, values={**parcel.values, **new}))


SPOILT = {
    "cut short": (tensors(lambda value: value[:1]), "wrong shape"),
    "doubles": (tensors(torch.Tensor.double), "float64"),
    "NaN": (tensors(lambda value: value * math.nan), "NaN"),
    "no arrays": (changed(lambda parcel: replace(parcel, arrays={})), "wrong shape"),
    "no values": (changed(lambda parcel: replace(parcel, values={})), "no 'examples'"),
    "NaN count": (values(examples=math.nan), "NaN"),
    "negative count": (values(examples=-5), "negative"),
    "empty": (lambda message, reply: Message(wire.pack({}), reply_to=message), "wrong shape"),
    "crash": (lambda message, reply: Message(Error(2, "killed"), reply_to=message), "killed"),
}


def spoil(node, how, step, times):
    def fault(message, answer):
        asked = node.steps.count(node.steps[-1])
        reply = answer(message)
        return how(message, reply) if node.steps[-1][0] == step and asked <= times else reply

    node.fault, node.received = fault, []


@pytest.mark.parametrize("kind", SPOILT)
def test_a_wrong_reply_is_asked_for_again_and_then_named(kind, sites, inline):
    how, cause = SPOILT[kind]
    spoil(sites["b"], how, "find_gradient", times=2)
    store, expected = sites.train(), inline()
    assert outcome(store) == outcome(expected)

    spoil(sites["b"], how, "find_gradient", times=3)
    with pytest.raises(FedunlearnError, match=rf"^b\b.*{cause}.*tried 3 times") as caught:
        store.forget("c", method="retrain")
    assert (caught.value.exit_status, store.status().requests[0].state) == (1, "pending")
    sites["b"].fault = None
    store.resume()
    expected.forget("c", method="retrain")
    assert outcome(store) == outcome(expected)


@pytest.mark.parametrize(
    ("step", "method", "how"),
    [
        ("survey", "rebuild", values(survey={"nodes": "many"})),
        ("send_sums", "rebuild", SPOILT["cut short"][0]),
        ("try_candidates", "rebuild", SPOILT["cut short"][0]),
        ("find_linear_gradient", "rebuild", SPOILT["cut short"][0]),
        ("replace_copy", "rebuild", values(sha256="another")),
        ("count_examples", "regen", values(examples="some")),
        ("train", "recovery", SPOILT["cut short"][0]),
        ("unlearn", "regen", SPOILT["cut short"][0]),
    ],
)
def test_every_step_of_a_request_has_its_reply_checked(step, method, how, sites):
    store = sites.train(KEEP)
    spoil(sites["b"], how, step, times=3)
    with pytest.raises(FedunlearnError, match=r"^b, round \d: a reply of the wrong shape"):
        store.forget("b" if step == "unlearn" else "c", method=method)


@pytest.mark.parametrize("loss", ["restart", "dropped"])
def test_a_lost_order_is_sent_again(loss, sites, inline, monkeypatch):
    node = sites["b"]
    if loss == "dropped":
        monkeypatch.setattr(exchange, "PROBE_AFTER_SECONDS", 0.05)

    def fault(message, answer):
        if len(node.received) != 3:
            return answer(message)
        node.since = "second start" if loss == "restart" else node.since
        return None

    node.fault = fault
    assert outcome(sites.train({"timeout": 30})) == outcome(inline())
    assert node.steps.count(("find_gradient", 2)) == 2


def test_a_slow_member_is_waited_for_and_not_given_its_work_twice(sites, inline, monkeypatch):
    monkeypatch.setattr(exchange, "PROBE_AFTER_SECONDS", 0)
    pull, polls = SiteGrid.pull_messages, iter(range(1, 1000))
    monkeypatch.setattr(
        SiteGrid, "pull_messages", lambda grid, keys: [] if next(polls) % 4 else pull(grid, keys)
    )
    assert outcome(sites.train()) == outcome(inline())
    assert len(sites["b"].received) > len(sites["b"].steps) == len(set(sites["b"].steps))

    sites["b"].fault = lambda message, answer: None
    monkeypatch.setattr(SiteGrid, "pull_messages", pull)
    with pytest.raises(
        FedunlearnError, match=r"no reply from b within 0.3 s. If they are only slow"
    ):
        api.Store(sites.folder / "store").forget("c", settings=HASTY)


def cut_off(sites, step, number, work):
    sites["b"].die_at(step, number)
    with pytest.raises(FedunlearnError, match=r"no reply from b(?s:.*)--resume"):
        work()
    sites["b"].online, sites["b"].received = True, []


@pytest.mark.parametrize("trainer", ["fedadam", "fedavg"])
@pytest.mark.parametrize("stop", [("train", 5), ("train_sampler", 2), ("replace_copy", 0)])
def test_training_goes_on_from_its_last_round(stop, trainer, sites, inline):
    settings = KEEP | {"trainer": trainer, "rounds": 0, "patience": 3, "learning-rate": 0.2}
    stop = ("find_gradient", 5) if (stop[0], trainer) == ("train", "fedadam") else stop
    cut_off(sites, *stop, lambda: sites.train(settings | HASTY))
    sites.deployment = api.Deployment("link", ["a"])  # the others are not dropped by that
    store = sites.train(settings | {"timeout": 60}, resume=True)
    assert sites["b"].steps[:2] == [("survey", 0), stop]
    assert outcome(store) == outcome(inline(**settings))
    assert sorted(path.name for path in store.path.iterdir()) == ["lock", "models", "store.json"]


@pytest.mark.parametrize(
    ("method", "stop", "asked_again"),
    [
        ("rebuild", ("find_linear_gradient", 3), ["survey", "send_sums", "try_candidates"]),
        ("rebuild", ("find_gradient", 2), ["survey", "send_sums", "try_candidates"]),
        ("retrain", ("find_gradient", 3), ["survey"]),
        ("regen", ("train", 2), ["count_examples"]),
    ],
)
def test_a_request_goes_on_from_its_last_round(method, stop, asked_again, sites, inline):
    store, expected = sites.train(KEEP), inline(**KEEP)
    cut_off(sites, *stop, lambda: store.forget("c", method=method, settings=HASTY))
    store.resume(settings={"timeout": 60})
    expected.forget("c", method=method)
    assert outcome(store) == outcome(expected)
    before = sites["b"].steps[: sites["b"].steps.index(stop)]
    assert [step for step, _ in before] == ["list_requests", *asked_again]
    assert not (store.path / "checkpoints").exists()


@pytest.mark.parametrize("change", ["edges", "leaver", "setting", "own trainer"])
def test_saved_rounds_serve_no_other_work(change, sites, tmp_path):
    settings = {"trainer": f"{__name__}:OwnTrainer"} if change == "own trainer" else {}
    store = sites.train(settings)
    cut_off(sites, "find_gradient", 3, lambda: store.forget("c", method="retrain", settings=HASTY))
    remaining, given = banks("ab"), {"timeout": 60}
    if change == "edges":  # as many as before, so the survey is the same
        remaining["a"]["edges"][1][1] = "a-020"
        write_client(sites.federation / "a", remaining["a"])
    if change == "setting":
        given |= (settings := {"learning-rate": 0.05})
    if change == "leaver":
        store.forget("a", method="retrain", settings=given)
        del remaining["a"]
    else:
        store.resume(settings=given)
    assert ("find_gradient", 1) in sites["b"].steps
    assert outcome(store)[0] == outcome(trained(tmp_path / "never", remaining, **settings))[0]


def test_rounds_that_a_new_leaver_took_part_in_are_deleted_before_work_goes_on(sites):
    store = sites.train()
    cut_off(sites, "find_gradient", 3, lambda: store.forget("c", method="retrain", settings=HASTY))
    with_a = set(files_in(store.path / "checkpoints").values())
    cut_off(sites, "find_gradient", 3, lambda: store.forget("a", method="retrain", settings=HASTY))
    assert with_a
    assert with_a.isdisjoint(files_in(store.path).values())


def test_a_private_upload_is_resent_as_it_was_and_another_has_noise_of_its_own(sites):
    """Under the same noise, the difference of two uploads would be free of it."""
    store, uploads = sites.train(KEEP), []
    (sites["c"].state / "noise-key").write_text("a fixed secret")

    def overhear(message, answer):
        reply = answer(message)
        if sites["c"].steps[-1:] != [("unlearn", 2)]:
            return reply
        update = wire.unpack(reply.content, "c").arrays["update"]
        uploads.append(torch.cat([own.flatten() for own in update.values()]))
        return Message(Error(2, "lost"), reply_to=message)

    sites["c"].fault = overhear
    for size in (40, 50):
        write_client(sites.federation / "c", bank("c", size))
        with pytest.raises(FedunlearnError, match="tried"):
            store.forget("c", method="regen-dp")
    first, again, *_, other = uploads
    assert torch.equal(first, again)
    assert float((first - other).norm() / first.norm()) == pytest.approx(math.sqrt(2), rel=0.2)


def test_tables_are_parsed_twice_in_a_task_however_long_it_is(sites, monkeypatch):
    read, clients = source.read_folder, []
    monkeypatch.setattr(source, "read_folder", lambda *a: clients.append(a[1]) or read(*a))
    sites.train({"rounds": 10})
    assert sorted(clients) == list("aabbcc")


@pytest.mark.parametrize("cached", [True, False])
def test_a_new_export_never_slips_into_a_running_task(cached, sites, inline):
    def export(message, answer):
        if len(sites["b"].steps) == (3 if cached else 2):
            write_client(sites.federation / "b", bank("b", 50))
        return answer(message)

    sites["b"].fault = export
    if cached:
        assert outcome(sites.train()) == outcome(inline())
    else:
        with pytest.raises(InputError, match="b: its tables have changed"):
            sites.train()


def test_a_request_purges_the_cache_that_a_broken_task_has_left(sites):
    store = sites.train()
    cut_off(sites, "send_sums", 1, lambda: store.forget("c", settings=HASTY))
    assert "graph-cache.npz" in files_in(sites["a"].state)
    cut_off(sites, "survey", 0, lambda: store.resume(settings=QUICK | HASTY))
    assert sites["a"].files == ["model.safetensors"]
