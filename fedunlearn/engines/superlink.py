"""Running a task on a SuperLink of this machine, and following it to its end."""

import hashlib
import sys
import time
from contextlib import redirect_stdout
from typing import Any

import click
import httpx
import tomli_w
from flwr.cli.build import build_fab_from_files
from flwr.cli.flower_config import parse_superlink_connection, read_flower_config
from flwr.cli.typing import SuperLinkConnection
from flwr.common.serde import user_config_to_proto
from flwr.proto.control_pb2 import ListRunsRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab
from flwr.proto.federation_config_pb2 import SimulationConfig
from flwr.supercore.control import ControlHttpClient

from fedunlearn import __version__
from fedunlearn.engines.control import START_SECONDS, control_of
from fedunlearn.engines.relay import Listener, listening
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.tasks import CLIENT_APP, SERVER_APP, RunConfig, Task
from fedunlearn.versions import source_files

POLL_SECONDS, POLLS_PER_STATUS = 0.2, 10


def run_deployed(task: Task) -> Any:
    return run_on_superlink(task, named_connection(task.superlink))


def named_connection(name: str) -> SuperLinkConnection:
    """Look `name` up in Flower's own config."""
    if not name:
        raise InputError("this store does not know its connection. Name it with --superlink.")
    try:
        with redirect_stdout(sys.stderr):  # Flower tells of the config that it writes, if none is
            config, path = read_flower_config()
        known = {k: v for k, v in config.get("superlink", {}).items() if isinstance(v, dict)}
        connection = parse_superlink_connection(known[name], name) if name in known else None
    except (click.ClickException, ValueError) as error:
        raise InputError(f"Flower's config: {error}") from None
    if connection is None:
        raise InputError(
            f"{path} has no connection '{name}', only: {', '.join(known)}. Add it there, or set "
            "FLWR_HOME to the folder whose config.toml has it."
        )
    if (connection.address or ":").startswith(":"):
        raise InputError(f"the connection '{name}' in {path} is a simulation, and has no members.")
    return connection


def run_on_superlink(
    task: Task, connection: SuperLinkConnection, simulation: SimulationConfig | None = None
) -> Any:
    """Return the task's result. If this process ends first, the run ends too."""
    with control_of(connection) as control, listening(task.run_config()) as listener:
        # Every node gets the run config. Only simulated ones need the task, and may know it.
        config = (task.run_config() if simulation else {}) | {"console": str(listener.folder)}
        request = StartRunRequest(
            fab=_bundle(config),
            override_config=user_config_to_proto(config),
            federation=connection.federation or "",
            override_federation_config=simulation,
        )
        link = f"the SuperLink '{connection.name}' at {connection.address}"
        try:
            run = control.StartRun(request).run_id
        except httpx.HTTPError as error:
            raise FedunlearnError(
                f"{link} did not take the task: {_cause(error)}. Nothing is changed. Is it running?"
            ) from None
        try:
            return _follow(control, run, listener)
        except httpx.HTTPError as error:
            raise FedunlearnError(
                f"{link} was lost: {_cause(error)}. Start it again. If work had begun, which "
                "`status` shows, finish it with --resume."
            ) from None


def _bundle(config: RunConfig) -> Fab:
    """Our own code goes along, so that server and members run the same.

    Nodes keep a bundle on disk, so it declares the keys of `config`, but holds none of its values.
    """
    components = {"serverapp": SERVER_APP, "clientapp": CLIENT_APP}
    app = {"publisher": "fedunlearn", "components": components, "config": dict.fromkeys(config, "")}
    project = {"name": "fedunlearn", "version": __version__}
    pyproject = tomli_w.dumps({"project": project, "tool": {"flwr": {"app": app}}})
    content, _ = build_fab_from_files({**source_files(), "pyproject.toml": pyproject.encode()})
    return Fab(hash_str=hashlib.sha256(content).hexdigest(), content=content)


def _follow(control: ControlHttpClient, run: int, listener: Listener) -> Any:
    deadline = time.monotonic() + START_SECONDS
    while True:
        status = control.ListRuns(ListRunsRequest(run_id=run)).run_dict[run].status
        for _ in range(POLLS_PER_STATUS):
            if listener.pass_on():
                return listener.result()
            time.sleep(POLL_SECONDS)
        if status.status == "finished":
            raise FedunlearnError(
                f"the run has ended as '{status.sub_status}'. {status.details}\n"
                "If work had begun on a store, finish it with --resume."
            )
        if status.status != "running" and time.monotonic() > deadline:
            raise FedunlearnError(f"the SuperLink did not start the run in {START_SECONDS} s.")


def _cause(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"{error.response.status_code} {error.response.reason_phrase}"
    return str(error).rstrip(".") or type(error).__name__
