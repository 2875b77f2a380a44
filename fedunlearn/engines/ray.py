"""The `ray` engine: `flwr run` on a SuperLink of our own, with a true exit status."""

import json
import math
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import tomli_w

from fedunlearn.console import ERR_FILE, OUT_FILE
from fedunlearn.engines.superlink import CONNECTION, SuperLink, own_superlink
from fedunlearn.errors import FedunlearnError
from fedunlearn.tasks import CLIENT_APP, SERVER_APP, Task


def run_on_ray(task: Task, supernodes: int, gpus: int) -> None:
    with own_superlink() as link:
        app = _write_app(link.folder / "app", replace(task, console=str(link.folder)))
        command = ["flwr", "run", str(app), CONNECTION, "--stream"]
        _follow([*command, "--federation-config", resources(supernodes, gpus)], link)
        _require_success(link)


def default_supernodes(clients: int) -> int:
    """One node a core: more would only add messages."""
    return min(clients, os.cpu_count() or 1)


def resources(supernodes: int, gpus: int) -> str:
    """Flower's federation config: one core a node, and the largest GPU share that all can have."""
    share = math.floor(1000 / math.ceil(supernodes / gpus)) / 1000 if gpus else 0.0
    return (
        f"num-supernodes={supernodes} client-resources-num-cpus=1 client-resources-num-gpus={share}"
    )


def _write_app(folder: Path, task: Task) -> Path:
    """The app is one file that names the installed code, so it needs no checkout."""
    components = {"serverapp": SERVER_APP, "clientapp": CLIENT_APP}
    app = {"publisher": "fedunlearn", "components": components, "config": task.run_config()}
    project = {"name": "fedunlearn", "version": "1.0.0"}
    folder.mkdir()
    content = tomli_w.dumps({"project": project, "tool": {"flwr": {"app": app}}})
    (folder / "pyproject.toml").write_text(content, encoding="utf-8")
    return folder


def _follow(command: list[str], link: SuperLink) -> None:
    """Run `command`. Pass on what the ServerApp writes to its console; keep Flower's log aside."""
    with (
        (link.folder / "run.log").open("wb") as log,
        (link.folder / ERR_FILE).open("w+", encoding="utf-8", newline="") as err,
        (link.folder / OUT_FILE).open("w+", encoding="utf-8", newline="") as out,
    ):
        run = subprocess.Popen(command, env=link.environment, stdout=log, stderr=log)
        try:
            running = True
            while running:
                time.sleep(0.2)
                running = run.poll() is None and link.process.poll() is None
                for source, target in ((err, sys.stderr), (out, sys.stdout)):
                    print(source.read(), end="", file=target, flush=True)
        finally:
            run.kill()
            run.wait()


def _require_success(link: SuperLink) -> None:
    """`flwr run` exits with 0 whatever became of the run, so ask."""
    command = ["flwr", "ls", CONNECTION, "--format", "json"]
    listing = subprocess.run(command, env=link.environment, capture_output=True, check=False)
    run: dict[str, str] = next(iter(json.loads(listing.stdout or "{}").get("runs", [])), {})
    if run.get("status") == "finished:completed":
        return
    reason = run.get("status-details", "").removeprefix("Simulation failed with exception: ")
    log = (link.folder / "run.log").read_text(errors="replace")
    if "fedunlearn.errors." not in log:  # not a failure that explains itself
        reason = f"the run on Ray failed. {reason}\nThe end of Flower's log:\n{log[-4000:]}"
    raise FedunlearnError(reason)
