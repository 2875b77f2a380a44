"""A year in service, with real SuperNodes."""

import pytest

from fedunlearn import api
from tests.banks import trained, write_client, write_federation
from tests.erasing import request_file, sha256, without
from tests.experiments import set_options
from tests.machines import Machines
from tests.year import ERASED, QUEUED, exports, with_other_erased_data

SHORT = {"rounds": 1, "hidden": 16}


@pytest.mark.long
def test_the_last_model_is_that_of_tables_that_never_had_the_erased_data(tmp_path):
    spring, autumn = map(with_other_erased_data, exports())
    with Machines(tmp_path, write_federation(tmp_path / "banks", autumn | spring)) as machines:

        def command(*words):
            return machines.server.run("fedunlearn", *words)

        def erase(name, ids):
            member = machines.members[name]
            file = request_file(member.folder, "nodes", ids)["nodes"]
            member.run("fedunlearn", "erase", "state", "--data=tables", f"--nodes={file}", "--yes")

        machines.members["d"].stop("supernode")
        members = [f"--member={name}" for name in spring]
        command("train", "--superlink=trial", *members, "--store=store", *set_options(SHORT))
        erase("a", ERASED)
        machines.members["c"].stop("supernode")
        command("forget", "store", "--client=c", "--method=retrain", "--yes")
        for name in "ab":
            write_client(machines.members[name].folder / "tables", autumn[name])
        erase("b", QUEUED)
        machines.start_supernode("d")
        assert (
            "tables of a, b have changed" in command("update", "store", "--add=d", "--yes").stderr
        )
        assert "replayed: " in command("verify", "store").stdout

    never = {name: without(exports()[1][name], "nodes", ERASED + QUEUED) for name in "abd"}
    held = {api.State(machines.state(name)).model().sha256 for name in "abd"}
    store = api.Store(machines.server.folder / "store")
    assert held == {sha256(store)} == {sha256(trained(tmp_path / "never", never, **SHORT))}
