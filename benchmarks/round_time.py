"""The seconds of a round on three SuperNodes, with our ClientApp and with `heavy_client`.

python -m benchmarks.round_time [DATASET]
"""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from fedunlearn import api, versions
from fedunlearn.cli.main import main
from fedunlearn.deployment.trial import CONNECTION, write_trial
from fedunlearn.engines import superlink
from fedunlearn.engines.control import control_of, wait_until_up
from fedunlearn.engines.processes import child, flower_environment, free_port
from fedunlearn.store.manifest import read_manifest
from fedunlearn.tasks import CLIENT_APP

ROUNDS, TURNS = 6, 2
APPS = {"ours": CLIENT_APP, "heavy": "benchmarks.heavy_client:app"}


def start(root: Path, names: list[str], stack: ExitStack) -> None:
    server = root / "trial/server"
    write_trial(root / "trial", names, f"127.0.0.1:{free_port()}", free_port())
    os.environ["FLWR_HOME"] = str(server)
    log = stack.enter_context((root / "log").open("wb"))
    commands = [f"fedunlearn superlink {server}", f"nginx -p {server} -c nginx.conf"] + [
        f"fedunlearn supernode {root}/trial/members/{name} --data {root}/tables/{name} "
        f"--state {root}/state/{name}"
        for name in names
    ]
    link, *_ = [
        stack.enter_context(child(command.split(), flower_environment(server), log))
        for command in commands
    ]
    with control_of(superlink.named_connection(CONNECTION)) as control:
        wait_until_up(control, link)


def round_seconds(app: str, names: list[str], store: Path) -> tuple[float, str]:
    """The first round counts too, in which ours parses the tables and writes its cache."""
    packages = (*versions.PACKAGES, "benchmarks")
    with patch.object(superlink, "CLIENT_APP", app), patch.object(versions, "PACKAGES", packages):
        api.train(api.Deployment(CONNECTION, names), store, settings={"rounds": ROUNDS})
    trained = read_manifest(store).latest
    assert trained
    return trained.seconds / trained.rounds, trained.sha256


def measure(dataset: str) -> None:
    seconds: dict[str, list[float]] = {label: [] for label in APPS}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        root = Path(folder)
        main(["split", dataset, "--out", str(root / "tables"), "--set", "clients=3"])
        names = sorted(path.name for path in (root / "tables").iterdir())
        start(root, names, stack)
        for turn in range(TURNS):
            for label, app in APPS.items():
                taken, sha256 = round_seconds(app, names, root / f"{label}-{turn}")
                seconds[label].append(taken)
                print(f"{label}: {taken:.1f} s a round, model {sha256[:12]}", flush=True)
    print(f"ours / heavy: {fmean(seconds['ours']) / fmean(seconds['heavy']):.2f}")


if __name__ == "__main__":
    measure(sys.argv[1] if sys.argv[1:] else "cora")
