"""Flower's own commands under `--insecure`, as in a first trial on loopback."""

import pytest

from fedunlearn import api
from fedunlearn.engines.processes import free_port
from tests.machines import ENVIRONMENT, Machine, kill, may_make_namespaces, wait_for


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, may_make_namespaces())
    machine.environment = ENVIRONMENT | {"FLWR_HOME": str(tmp_path)}
    yield machine
    machine.switch_off()


@pytest.mark.long
def test_a_restarted_node_has_a_new_id_and_goes_on_under_its_name(machine, federation, tmp_path):
    port, names = free_port(), sorted(path.name for path in federation.iterdir())
    address = f"127.0.0.1:{port}"
    (tmp_path / "config.toml").write_text(f'[superlink.try]\naddress="{address}"\ninsecure=true\n')

    def start_node(name):
        config = f'name="{name}" data="{federation / name}" state="{tmp_path / name}"'
        command = ["flower-supernode", "--insecure", "--superlink", address, "--port", free_port()]
        machine.start(name, *command, "--node-config", config)

    machine.start(
        "superlink", "flower-superlink", "--insecure", "--port", port, "--database=state.db"
    )
    for name in names:
        start_node(name)
    wait_for(lambda: all("SuperNode ID" in machine.log(name) for name in names))
    command = ["fedunlearn", "train", "--superlink=try", "--store=store", "--set=rounds=3"]
    train = machine.start("train", *command, *(f"--member={name}" for name in names))
    wait_for(lambda: list(tmp_path.glob("store/checkpoints/[!.]*")))
    kill(machine.processes[names[0]])
    start_node(names[0])
    assert train.wait(300) == 0, machine.log("train")
    inline = api.train(federation, tmp_path / "inline", settings={"rounds": 3})
    assert api.State(tmp_path / names[0]).model().sha256 == inline.status().model.sha256

    kill(machine.processes[names[2]])
    command = ["fedunlearn", "forget", "store", "--yes", "--method=retrain", "--set=rounds=1"]
    assert "has a --database" in machine.run(*command, "--client", names[2]).stderr
    expected = inline.forget(names[2], method="retrain", settings={"rounds": 1})
    assert api.State(tmp_path / names[0]).model().sha256 == expected.model.sha256
