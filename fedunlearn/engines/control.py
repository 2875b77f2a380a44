"""Flower's control API, which `flwr run` uses too. Unlike that command, we learn how a run ends."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from flwr.cli.typing import SuperLinkConnection
from flwr.proto.control_pb2 import ListNodesRequest
from flwr.supercore.control import ControlHttpClient

from fedunlearn.errors import InputError
from fedunlearn.offline import loopback_without_proxy

START_SECONDS = 120


@contextmanager
def control_of(connection: SuperLinkConnection) -> Iterator[ControlHttpClient]:
    """Each call to it has a time limit, and raises an `httpx.HTTPError` if it fails."""
    os.environ.update(loopback_without_proxy())
    root = None if connection.insecure else connection.root_certificates
    try:
        certificates = Path(root).read_bytes() if root else None
        control = ControlHttpClient.from_server_address(
            str(connection.address), connection.insecure, certificates, interceptors=[]
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"the connection '{connection.name}' has no usable root-certificates: {error}"
        ) from None
    with control:
        yield control


def wait_until_up(control: ControlHttpClient, superlink: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while superlink.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            control.ListNodes(ListNodesRequest())
            return True
        time.sleep(0.1)
    return False
