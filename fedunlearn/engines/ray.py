"""The `ray` engine: Flower's simulation, on a SuperLink of our own that ends with the task."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flwr.cli.typing import SuperLinkConnection
from flwr.proto.federation_config_pb2 import SimulationConfig

from fedunlearn.devices import cores
from fedunlearn.engines.control import control_of, wait_until_up
from fedunlearn.engines.processes import child, flower_environment, free_port
from fedunlearn.engines.superlink import run_on_superlink
from fedunlearn.errors import FedunlearnError
from fedunlearn.offline import ray_environment
from fedunlearn.tasks import Task


def run_on_ray(task: Task, supernodes: int, gpus: int) -> None:
    with own_superlink() as connection:
        run_on_superlink(task, connection, resources(supernodes, gpus))


def default_supernodes(clients: int) -> int:
    """One node a core: more would only add messages."""
    return min(clients, cores())


def resources(supernodes: int, gpus: int) -> SimulationConfig:
    """One core a node, and the largest GPU share that all can have."""
    share = math.floor(1000 / math.ceil(supernodes / gpus)) / 1000 if gpus else 0.0
    return SimulationConfig(
        num_supernodes=supernodes, client_resources_num_cpus=1, client_resources_num_gpus=share
    )


@contextmanager
def own_superlink() -> Iterator[SuperLinkConnection]:
    """All that Flower and Ray write goes into one folder, deleted unless we are killed."""
    port = free_port()
    connection = SuperLinkConnection("ray", f"127.0.0.1:{port}", insecure=True)
    command = ["flower-superlink", "--insecure", "--simulation", "--host", "127.0.0.1"]
    # Ray's sockets need a short path, which TMPDIR often is not.
    with tempfile.TemporaryDirectory(prefix="fedunlearn-", dir="/tmp") as name:
        folder = Path(name)
        environment = flower_environment(folder / "flwr") | ray_environment(folder / "home")
        with (
            control_of(connection) as control,
            (folder / "superlink.log").open("wb") as log,
            child([*command, "--port", str(port)], environment | {"RAY_TMPDIR": name}, log) as link,
        ):
            if not wait_until_up(control, link):
                output = Path(log.name).read_text(errors="replace")
                raise FedunlearnError(f"Flower's SuperLink did not start:\n{output[-2000:]}")
            yield connection
