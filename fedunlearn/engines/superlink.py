"""A simulation SuperLink of our own, on loopback, that ends with everything it started."""

import os
import socket
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import tomli_w

from fedunlearn.errors import FedunlearnError
from fedunlearn.offline import ray_environment

CONNECTION = "fedunlearn"
START_SECONDS, STOP_SECONDS = 120, 5


@dataclass(frozen=True)
class SuperLink:
    """Flower's commands reach it as `CONNECTION` when they run with `environment`."""

    process: subprocess.Popen[bytes]
    environment: dict[str, str]
    folder: Path


@contextmanager
def own_superlink() -> Iterator[SuperLink]:
    """All that Flower and Ray write goes into its `folder`, which is deleted afterwards."""
    # Ray's sockets need a short path, which TMPDIR often is not.
    with (
        tempfile.TemporaryDirectory(prefix="fedunlearn-", dir="/tmp") as folder,
        _started_in(Path(folder)) as link,
    ):
        yield link


@contextmanager
def _started_in(folder: Path) -> Iterator[SuperLink]:
    port = _free_port()
    environment = _environment(folder, port)
    command = ["flower-superlink", "--insecure", "--simulation", "--host", "127.0.0.1"]
    with (folder / "superlink.log").open("wb") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        _wait_until_healthy(process, port, Path(log.name))
        yield SuperLink(process, environment, folder)
    finally:
        _end_all(process)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _environment(folder: Path, port: int) -> dict[str, str]:
    flower_home = folder / "flwr"
    flower_home.mkdir()
    connection = {"address": f"127.0.0.1:{port}", "insecure": True}
    config = {"superlink": {"default": CONNECTION, CONNECTION: connection}}
    (flower_home / "config.toml").write_text(tomli_w.dumps(config))
    no_proxy = ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")]))
    return {
        **os.environ,
        **ray_environment(folder / "home"),
        "FLWR_HOME": str(flower_home),
        "RAY_TMPDIR": str(folder),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "no_proxy": no_proxy,
        "NO_PROXY": no_proxy,
    }


def _wait_until_healthy(process: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                return
        time.sleep(0.1)
    raise FedunlearnError(f"Flower's SuperLink did not start:\n{log.read_text()[-2000:]}")


def _end_all(superlink: subprocess.Popen[bytes]) -> None:
    """End every process in the SuperLink's session and its children's, Ray's orphans included."""
    sessions = {superlink.pid}
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        sessions.update(os.getsid(child.pid) for child in psutil.Process(superlink.pid).children())
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        ours = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions:
                    stop(process)
                    ours.append(process)
        psutil.wait_procs(ours, STOP_SECONDS)
    superlink.wait()
