"""The operator's guide, command by command, in one shell."""

import pytest

from fedunlearn import api
from fedunlearn.store.manifest import read_manifest
from tests.machines import Machine, kill, may_make_namespaces
from tests.real_data import ROOT
from tests.test_docs import blocks


@pytest.mark.long
def test_the_guide_runs_as_it_is_written(tmp_path):
    script = "".join(blocks((ROOT / "docs/deployment.md").read_text(), "sh"))
    machine = Machine(tmp_path, may_make_namespaces())
    machine.environment = machine.environment | {"CHECKOUT": str(ROOT)}
    try:
        assert machine.start("guide", "bash", "-ec", script).wait(1500) == 0, machine.log("guide")
    finally:
        for process in machine.processes.values():
            kill(process)

    store = api.Store(tmp_path / "store")
    events = [entry.event for entry in read_manifest(store.path).ledger]
    assert (events.count("bound"), events.count("served")) == (2, 2)
    inline = api.train(tmp_path / "tables", tmp_path / "inline", settings={"rounds": 2})
    inline.forget("client-0", method="retrain")
    assert store.status().model.sha256 == inline.status().model.sha256
    assert api.State(tmp_path / "state/new").model().sha256 == store.status().model.sha256
