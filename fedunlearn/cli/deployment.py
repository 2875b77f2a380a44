"""`fedunlearn setup`, `superlink`, `supernode` and `rebind`."""

import argparse
from contextlib import suppress

from fedunlearn import api
from fedunlearn.cli.arguments import Commands, add_command, add_set, given_settings, user_path


def register(commands: Commands) -> None:
    parser = add_command(commands, setup)
    parser.add_argument("--out", metavar="DIR", required=True, type=user_path, help="a new folder")
    parser.add_argument("--member", action="append", required=True, metavar="NAME", help="repeats")
    parser.add_argument(
        "--address",
        default="127.0.0.1:8443",
        metavar="HOST:PORT",
        help="what members dial, and nginx listens on (default: %(default)s)",
    )
    parser.add_argument(
        "--link-port",
        default=8000,
        type=int,
        metavar="PORT",
        help="the SuperLink's own, on loopback (default: %(default)s)",
    )

    parser = add_command(commands, superlink)
    parser.add_argument("folder", metavar="DIR/server", type=user_path, help="from `setup`")

    parser = add_command(commands, supernode)
    parser.add_argument("folder", metavar="DIR/members/NAME", type=user_path, help="from `setup`")
    parser.add_argument(
        "--data", metavar="FOLDER", required=True, type=user_path, help="its tables"
    )
    parser.add_argument(
        "--state", metavar="STATE", required=True, type=user_path, help="where it gets the model"
    )

    parser = add_command(commands, rebind)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("member", metavar="NAME")
    parser.add_argument("--key", metavar="FILE.pub", required=True, help="its new public key")
    parser.add_argument("--superlink", metavar="NAME", help="if not the store's own connection")
    add_set(parser, "StoreSettings")


def setup(call: argparse.Namespace) -> None:
    """write the keys, certificates and nginx configuration of a deployment"""
    from fedunlearn.deployment.trial import CONNECTION, write_trial

    members = list(dict.fromkeys(call.member))
    write_trial(call.out, members, call.address, call.link_port)
    print(
        f"{call.out / 'server'}: for the server. As FLWR_HOME it has the connection '{CONNECTION}'."
    )
    for name in members:
        print(f"{call.out / 'members' / name}: for {name} alone")


def superlink(call: argparse.Namespace) -> None:
    """run the server's SuperLink, with the members' keys registered"""
    from fedunlearn.deployment.services import run_superlink

    with suppress(KeyboardInterrupt):
        run_superlink(call.folder.resolve())


def supernode(call: argparse.Namespace) -> None:
    """run a member's SuperNode, and restart it whenever it ends"""
    from fedunlearn.deployment.services import run_supernode

    with suppress(KeyboardInterrupt):
        run_supernode(call.folder.resolve(), call.data.absolute(), call.state.absolute())


def rebind(call: argparse.Namespace) -> None:
    """bind a member to the key of its new machine, and send it the model"""
    store = api.Store(call.store, federation=call.superlink and api.Deployment(call.superlink))
    print(store.rebind(call.member, call.key, settings=given_settings(call)))
