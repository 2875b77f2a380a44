"""Flower's SuperLink and SuperNode, started from the folders of `trial`, and kept offline."""

import sys
import time
import tomllib
from pathlib import Path
from typing import Any, NoReturn

import tomli_w
from flwr.proto.control_pb2 import RegisterNodeRequest

from fedunlearn.deployment import trial
from fedunlearn.deployment.keys import check_private_key, fingerprint, read_public_key
from fedunlearn.engines.control import control_of, wait_until_up
from fedunlearn.engines.processes import child, flower_environment, free_port, port_is_free
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.files import make_private_folder

RESTART_SECONDS = 3


def run_superlink(folder: Path) -> NoReturn:
    """It has no database, in whose files models would stay. So each start registers the keys."""
    from flwr.cli.flower_config import parse_superlink_connection

    config = _read(folder / trial.FLOWER_CONFIG, "superlink")["superlink"]
    connection = parse_superlink_connection(config[config["default"]], config["default"])
    port, keys = int(str(connection.address).rpartition(":")[2]), _read_keys(folder / trial.KEYS)
    if not port_is_free(port):  # or the keys would go to whatever is there
        raise FedunlearnError(f"port {port} is in use. Is this SuperLink running already?")
    command = [
        *("flower-superlink", "--host", "127.0.0.1", "--port", str(port)),
        *("--enable-supernode-auth", "--disable-runtime-dependency-installation"),
        *("--ssl-ca-certfile", str(folder / trial.AUTHORITY)),
        *("--ssl-certfile", str(folder / trial.LINK_CERTIFICATE)),
        *("--ssl-keyfile", str(folder / trial.LINK_KEY)),
    ]
    with control_of(connection) as control, child(command, flower_environment(folder)) as link:
        if not wait_until_up(control, link):
            raise FedunlearnError("Flower's SuperLink did not start. Its output says why.")
        for key, name in keys.items():
            control.RegisterNode(RegisterNodeRequest(public_key=key, name=name))
            print(f"registered {name}: {fingerprint(key)}", flush=True)
        print(f"The SuperLink is ready on 127.0.0.1:{port}.", flush=True)
        raise FedunlearnError(f"Flower's SuperLink has ended with status {link.wait()}.")


def run_supernode(folder: Path, data: Path, state: Path) -> NoReturn:
    """Flower's SuperNode exits when the SuperLink restarts, or still lists its last run."""
    member = _read(folder / trial.MEMBER_CONFIG, "name", "superlink")
    for needed in (folder / trial.MEMBER_KEY, folder / trial.AUTHORITY, data):
        if not needed.exists():
            raise InputError(f"{needed} does not exist")
    check_private_key(folder / trial.MEMBER_KEY)
    make_private_folder(state, str(state))
    config = folder / "node-config.toml"
    config.write_text(
        tomli_w.dumps({"name": member["name"], "data": str(data), "state": str(state)}), "utf-8"
    )
    while True:
        command = [
            *("flower-supernode", "--superlink", str(member["superlink"])),
            *("--root-certificates", str(folder / trial.AUTHORITY)),
            *("--auth-supernode-private-key", str(folder / trial.MEMBER_KEY)),
            *("--node-config", str(config), "--port", str(free_port())),
        ]
        with child(command, flower_environment(folder)) as node:
            node.wait()
        print(
            f"The SuperNode has ended, for the reason above, and starts again in {RESTART_SECONDS} "
            "s. 'Failed to activate' for over a minute means that its key is not registered, or is "
            "in use elsewhere. An SSL error means a wrong ca.crt or address.",
            file=sys.stderr,
        )
        time.sleep(RESTART_SECONDS)


def _read(path: Path, *keys: str) -> dict[str, Any]:
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Name a folder that `setup` wrote.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    if lacking := [key for key in keys if key not in config]:
        raise InputError(f"{path} has no '{lacking[0]}'")
    return config


def _read_keys(folder: Path) -> dict[bytes, str]:
    names: dict[bytes, str] = {}
    for path in sorted(folder.glob("[!.]*.pub")):
        if (name := names.setdefault(read_public_key(path), path.stem)) != path.stem:
            raise InputError(f"{name} and {path.stem} have the same key, in {folder}")
    return names
