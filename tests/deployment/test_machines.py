"""A SuperLink, nginx and three SuperNodes as real processes, with TLS and authentication."""

import json
import re
import shutil
import sys
from contextlib import suppress

import psutil
import pytest

from fedunlearn import api
from fedunlearn.deployment.keys import new_key_pair
from fedunlearn.engines.processes import free_port
from fedunlearn.store.manifest import read_manifest
from tests.banks import files_in, model_in
from tests.experiments import set_options
from tests.machines import Machines, kill, wait_for
from tests.real_data import ROOT

MEMBERS = A, B, LEAVER = "client-0", "client-1", "client-2"
OPTIONS = {"regen": {"sampler-rounds": 1, "recovery-rounds": 1}}
TRAIN = {"rounds": 2, "keep": "sampler,updates", "options": json.dumps(OPTIONS)}
SHORT = {"options": json.dumps({"rebuild": {"gradient-rounds": 3, "go-on": False}})}


@pytest.fixture(scope="module")
def machines(federation, tmp_path_factory):
    with Machines(tmp_path_factory.mktemp("machines"), federation) as machines:
        yield machines


@pytest.fixture(scope="module")
def trained(machines, federation):
    """The same store twice: from the deployment, and from the inline engine."""
    members, server = [f"--member={name}" for name in MEMBERS], machines.server
    command = ["fedunlearn", "train", "--superlink", "trial", *members, "--store", "store"]
    server.run(*command, *set_options(TRAIN))
    inline = api.train(federation, server.folder / "inline", settings=TRAIN)
    assert {held_by(machines, name) for name in MEMBERS} == {sha256(inline)}
    return api.Store(server.folder / "store"), inline


@pytest.fixture
def stores(trained, request):
    suffix = re.sub(r"\W", "-", request.node.name)
    return [api.Store(shutil.copytree(store.path, f"{store.path}-{suffix}")) for store in trained]


def sha256(store):
    return store.status().model.sha256


def held_by(machines, name):
    return api.State(machines.state(name)).model().sha256


def forget(store, *more, settings=SHORT):
    what = more if "--resume" in more else ("--client", LEAVER, *more)
    return ["fedunlearn", "forget", store.path, "--yes", *what, *set_options(settings)]


def test_training_gives_the_inline_engines_model_which_a_member_predicts_with(machines, trained):
    store, inline = trained
    assert sha256(store) == sha256(inline)
    member = machines.members[A]
    member.run("fedunlearn", "predict", "state", "tables", "--out", "own.csv")
    inline.predict(member.folder / "tables").write(member.folder / "inline.csv")
    assert (member.folder / "own.csv").read_text() == (member.folder / "inline.csv").read_text()
    if machines.isolated:
        member.run("test", "!", "-e", store.path)


@pytest.mark.parametrize("settings", [SHORT, pytest.param({}, marks=pytest.mark.long)])
def test_forget_needs_no_leaver_and_leaves_no_old_model(settings, machines, stores):
    store, inline = stores
    old = model_in(store).weights["conv1.weight"].numpy().tobytes()[:64]
    machines.members[LEAVER].stop("supernode")
    machines.server.run(*forget(store, settings=settings))
    machines.start_supernode(LEAVER)
    inline.forget(LEAVER, settings=settings)
    assert {sha256(store), held_by(machines, A), held_by(machines, B)} == {sha256(inline)}
    assert store.status().unconfirmed == []

    new = model_in(store).weights["conv1.weight"].numpy().tobytes()[:64]

    def holders(piece, folder):
        return [name for name, content in files_in(folder).items() if piece in content]

    member = machines.members[A].folder
    assert holders(new, member) == ["state/model.safetensors"]
    assert holders(old, member) == holders(old, store.path) == []
    assert holders(old, machines.home) == holders(new, machines.home) == []


def test_a_supernode_without_a_registered_key_cannot_join(machines, trained):
    member = machines.members[A]
    (member.folder / "stranger").write_bytes(new_key_pair()[0])
    command = ["flower-supernode", "--superlink", f"{machines.host}:{machines.port}"]
    command += ["--root-certificates", "site/ca.crt", "--port", free_port()]
    attempts = {
        "unregistered": (["--auth-supernode-private-key=stranger"], "Failed to activate"),
        "keyless": ([], "403 Forbidden"),
    }
    for name, (key, refusal) in attempts.items():
        stranger = member.start(name, "env", "FLWR_HOME=flower", *command, *key)
        wait_for(lambda name=name, refusal=refusal: refusal in member.log(name))
        kill(stranger)  # after a 403, Flower's SuperNode hangs
        assert "SuperNode ID" not in member.log(name)
    listed = machines.server.run("flwr", "supernode", "list", "trial", "--format", "json")
    assert len(json.loads(listed.stdout)["nodes"]) == len(MEMBERS)


REFUSALS = {"proxy": "403|Permission denied", "direct": "unavailable|refused"}
PROBE = """
import http.client, ssl, sys
for path in sys.argv[2:]:
    trust = ssl.create_default_context(cafile="site/ca.crt")
    connection = http.client.HTTPSConnection(sys.argv[1], context=trust, timeout=20)
    connection.request("POST", path, b"", {"content-type": "application/protobuf"})
    print(connection.getresponse().status)
"""


def test_a_member_can_submit_no_run_and_register_no_node(machines, trained):
    member, server = machines.members[B], machines.server
    flower = member.folder / "flower"
    flower.mkdir()
    (flower / "new.pub").write_bytes(new_key_pair()[1])
    ports = {"proxy": machines.port} | ({"direct": machines.link_port} if machines.isolated else {})
    (flower / "config.toml").write_text(
        "".join(
            f'[superlink.{name}]\naddress = "{machines.host}:{port}"\n'
            f'root-certificates = "{member.folder}/site/ca.crt"\n'
            for name, port in ports.items()
        )
    )

    def runs_and_nodes():
        runs = server.run("flwr", "ls", "trial", "--format", "json").stdout
        nodes = server.run("flwr", "supernode", "list", "trial", "--format", "json").stdout
        return len(json.loads(runs)["runs"]), len(json.loads(nodes)["nodes"])

    before = runs_and_nodes()
    for name in ports:
        for call in (["run", ROOT], ["supernode", "register", flower / "new.pub"]):
            done = member.run("env", f"FLWR_HOME={flower}", "flwr", *call, name, status=None)
            assert done.returncode != 0
            assert re.search(REFUSALS[name], done.stdout + done.stderr), done.stdout + done.stderr
    assert runs_and_nodes() == before

    closed = [
        "/v1/control/list-runs",
        "/v1/runtime/get-nodes",
        "/v1/fleet/register-node",
        "/health",
    ]
    closed += [f"/v1/fleet/{up}/control/list-runs" for up in ("..", "%2e%2e", "%252e%252e")]
    probe = [sys.executable, "-c", PROBE, f"{machines.host}:{machines.port}"]
    answers = member.run(*probe, *closed, "/v1/fleet/pull-messages").stdout.split()
    assert answers == ["403"] * len(closed) + ["401"]


@pytest.mark.long
@pytest.mark.parametrize("method", ["regen", "regen-dp"])
def test_the_papers_methods_give_the_inline_engines_model(method, machines, stores):
    store, inline = stores
    machines.server.run(*forget(store, "--method", method, settings={}))
    if method == "regen-dp":  # its noise comes from a secret of the leaver's
        (state := inline.path / "clients" / LEAVER).mkdir(parents=True, exist_ok=True)
        shutil.copy(machines.state(LEAVER) / "noise-key", state)
    assert sha256(store) == inline.forget(LEAVER, method=method).model.sha256


@pytest.mark.long
def test_an_audit_and_a_replay_run_across_the_machines(machines, stores):
    store, inline = stores
    machines.server.run(*forget(store, "--method=retrain", "--audit", settings={"rounds": 1}))
    inline.forget(LEAVER, method="retrain", audit=True, settings={"rounds": 1})
    found, expected = (read_manifest(own.path).latest.audit for own in stores)
    assert found == expected
    assert found.tests[0].models
    assert "replayed: " in machines.server.run("fedunlearn", "verify", store.path).stdout


def start_request(machines, store, settings=SHORT):
    """Return the command once it is in the middle of its rounds."""
    (machines.server.folder / "forget.log").unlink(missing_ok=True)
    command = machines.server.start("forget", *forget(store, settings=settings))
    wait_for(lambda: list(store.path.glob("checkpoints/[!.]*")) or command.poll() is not None, 300)
    assert command.poll() is None, machines.server.log("forget")
    return command


@pytest.mark.long
@pytest.mark.parametrize("victim", ["supernode", "superlink", "command"])
def test_a_request_survives_kill_9(victim, machines, stores):
    (store, inline), server = stores, machines.server
    old = sha256(store)
    command = start_request(machines, store, SHORT | {"timeout": 40})
    if victim == "supernode":
        kill(machines.members[B].processes.pop("supernode"))
        assert command.wait(300) == 1
        assert f"error: no reply from {B}" in server.log("forget")
        machines.start_supernode(B)
    elif victim == "superlink":
        kill(server.processes.pop("superlink"))
        assert command.wait(300) == 1
        assert re.search("error: the SuperLink .* was lost", server.log("forget"))
        machines.start_superlink()
    else:
        command.kill()
    assert (store.status().requests[0].state, sha256(store)) == ("pending", old)

    resumed = server.run(*forget(store, "--resume", settings={"timeout": 600}))
    assert "going on after round" in resumed.stderr
    inline.forget(LEAVER, settings=SHORT)
    assert {sha256(store), held_by(machines, A), held_by(machines, B)} == {sha256(inline)}
    assert store.status().requests[0].state == "done"


@pytest.mark.long
def test_a_supernode_that_is_back_in_time_costs_no_resume(machines, stores):
    store, inline = stores
    command = start_request(machines, store)
    kill(machines.members[B].processes.pop("supernode"))
    machines.start_supernode(B)
    assert command.wait(600) == 0
    assert "Trying again" in machines.server.log("forget")
    assert sha256(store) == inline.forget(LEAVER, settings=SHORT).model.sha256


@pytest.mark.long
def test_a_step_that_is_told_to_end_is_tried_again(machines, stores):
    store, inline = stores
    supernode = machines.members[A].processes["supernode"]

    def end_a_step():
        with suppress(psutil.Error):
            for own in supernode.children(recursive=True):
                if any("libtorch" in piece.path for piece in own.memory_maps()):
                    own.terminate()
                    return True
        return False

    command = machines.server.start("ended", *forget(store, settings=SHORT | {"timeout": 200}))
    wait_for(end_a_step)
    assert command.wait(900) == 0, machines.server.log("ended")
    assert "Trying again" in machines.server.log("ended")
    inline.forget(LEAVER, settings=SHORT)
    assert sha256(store) == sha256(inline)


@pytest.mark.long
def test_a_member_erases_nodes_at_its_own_machine(machines, stores):
    """The last test, since the erasure holds for every later request."""
    (store, inline), member = stores, machines.members[A]
    erased = inline.predict(member.folder / "tables").ids[:3]
    (request := member.folder / "request.csv").write_text("\n".join(["id", *erased]))
    member.run("fedunlearn", "erase", "state", "--data", "tables", "--nodes", request.name, "--yes")
    done = machines.server.run(*forget(store, "--resume"))
    assert f"3 nodes at {A}" in done.stdout
    inline.forget(at=A, nodes=request, settings=SHORT)
    assert {sha256(store), held_by(machines, A), held_by(machines, B)} == {sha256(inline)}
