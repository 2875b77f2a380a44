"""The last commit as a user installs it: into an empty environment, and away from the checkout."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from fedunlearn.engines.processes import free_port
from fedunlearn.offline import OFFLINE
from tests.experiments import hashes, results_in
from tests.machines import kill, wait_for
from tests.real_data import ROOT

pytestmark = pytest.mark.long

COMMANDS = """
fedunlearn experiment --seeds 0 --set rounds=10 --out inline
fedunlearn experiment --seeds 0 --set rounds=10 --out on-ray --engine ray
fedunlearn bench overlap --set dataset=demo --set seeds=0 --set rounds=2 --set audit=false
fedunlearn split demo --out tables --set clients=4
fedunlearn train tables --store store
fedunlearn forget store --client client-3 --audit --yes
fedunlearn update store --yes
fedunlearn verify store
fedunlearn report store --out evidence
fedunlearn predict store tables/client-0 --out predictions.csv
"""


class Environment:
    """It knows nothing of the checkout, and is not told to stay offline."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        unset = {*OFFLINE, "PYTHONPATH", "VIRTUAL_ENV"}
        self.variables = {k: v for k, v in os.environ.items() if k not in unset}
        self.variables["PATH"] = os.pathsep.join([str(folder / "venv/bin"), os.defpath])
        index = os.environ.get("TORCH_INDEX")
        options = f"--index-url {index}" if index else ""
        self.run(f"pip install {options} -c {ROOT / 'constraints.txt'} torch", folder)

    def run(self, script, folder, **variables):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=folder,
            env=self.variables | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.mark.parametrize(
    "install",
    [
        f"git clone {ROOT} clone; pip wheel --no-deps ./clone; rm -rf clone; pip install *.whl",
        f"pip install git+{ROOT.as_uri()}",
    ],
    ids=["wheel", "git URL"],
)
def test_every_command_works_outside_the_checkout(install, tmp_path):
    environment = Environment(tmp_path)
    environment.run(install, tmp_path)
    printed = environment.run(COMMANDS, tmp_path)

    assert hashes(results_in(tmp_path / "on-ray")) == hashes(results_in(tmp_path / "inline"))
    assert "replayed: the tables of client-0, client-1, client-2 give" in printed
    (request,) = json.loads((tmp_path / "evidence/report.json").read_text())["requests"]
    assert (request["guarantee"], len(request["tests"])) == ("exact", 2)
    nodes, predicted = (
        tmp_path / name for name in ("tables/client-0/nodes.csv", "predictions.csv")
    )
    assert predicted.read_text().count("\n") == nodes.read_text().count("\n")


def test_a_bare_flwr_run_gives_results_with_and_without_our_package(tmp_path):
    environment, clone = Environment(tmp_path), tmp_path / "clone"
    environment.run(f"git clone {ROOT} clone; pip install -e ./clone", tmp_path)
    environment.variables["FLWR_HOME"] = str(tmp_path / "flwr")
    environment.variables["FLWR_LOCAL_SUPERLINK_HTTP_API_PORT"] = str(free_port())

    def has_finished():
        runs = json.loads(environment.run("flwr ls --format json", clone))["runs"]
        assert runs[0]["status"] != "finished:failed", runs[0]
        return runs[0]["status"] == "finished:completed"

    try:
        environment.run("flwr run .", clone)
        (superlink,) = superlinks_of(tmp_path)
        assert OFFLINE.items() <= superlink.environ().items()
        wait_for(has_finished, 600)
        expected = hashes(results_in(clone / "results"))
        assert len(expected) == 14

        # Flower itself installs only an app's dependencies.
        environment.run("pip uninstall -y fedunlearn; rm -r results", clone)
        environment.run("flwr run . --stream", clone, **OFFLINE)
        assert hashes(results_in(clone / "results")) == expected
    finally:
        for superlink in superlinks_of(tmp_path):
            kill(superlink)


def superlinks_of(folder):
    program = str(folder / "venv/bin/flower-superlink")
    return [
        own for own in psutil.process_iter(["cmdline"]) if program in (own.info["cmdline"] or ())
    ]
