"""Starting Flower's programs: offline, on loopback, and so that they end when we do."""

import ctypes
import os
import signal
import socket
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from fedunlearn.offline import OFFLINE, loopback_without_proxy

STOP_SECONDS = 5
_PR_SET_PDEATHSIG = 1


def flower_environment(flower_home: Path) -> dict[str, str]:
    return {
        **os.environ,
        **OFFLINE,
        **loopback_without_proxy(),
        "FLWR_HOME": str(flower_home),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
    }


@contextmanager
def child(
    command: Sequence[str], environment: Mapping[str, str], log: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` for as long as the block lasts. If we are killed, it gets SIGTERM."""
    prctl = ctypes.CDLL(None).prctl
    process = subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )
    try:
        yield process
    finally:
        _end_all(process)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def port_is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def under_superlink_with_database() -> bool:
    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            if any(Path(word).name == "flower-superlink" for word in parent.cmdline()[:2]):
                return any(word.startswith("--database") for word in parent.cmdline())
    return False


def _end_all(leader: subprocess.Popen[bytes]) -> None:
    """End every process in the leader's session and its children's, Ray's orphans included."""
    sessions = {leader.pid}
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        sessions.update(os.getsid(child.pid) for child in psutil.Process(leader.pid).children())
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        ours = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions:
                    stop(process)
                    ours.append(process)
        psutil.wait_procs(ours, STOP_SECONDS)
    leader.wait()
