"""Options that several commands share."""

import argparse
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from fedunlearn.api import Deployment
from fedunlearn.errors import InputError
from fedunlearn.tables.columns import Columns

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"

_COLUMN_HELP = {
    "id": "the nodes' ids (default: id)",
    "label": "their classes (default: label)",
    "ignore": "leave it unread; may repeat",
    "keep": "use it, although it looks like an identifier; may repeat",
    "category": "read its numbers as categories; may repeat",
}


def add_command(commands: Commands, command: Callable[[argparse.Namespace], None]) -> "Parser":
    """The function's name and docstring are the command's name and help."""
    parser = commands.add_parser(
        command.__name__, help=command.__doc__, description=command.__doc__
    )
    parser.set_defaults(command=command)
    return parser


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_federation(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "federation", metavar="FED", nargs="?", help="a folder with one folder a client"
    )
    where.add_argument("--superlink", metavar="NAME", help="or a connection in Flower's config")
    parser.add_argument(
        "--member", action="append", default=[], metavar="NAME", help="on that SuperLink; repeats"
    )


def given_federation(call: argparse.Namespace) -> str | Deployment:
    if call.superlink is not None:
        return Deployment(call.superlink, call.member)
    if call.member:
        raise InputError("--member goes with --superlink. In FED, each folder is a member.")
    return str(call.federation)


def add_move(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--federation", metavar="FED", help="the clients' folders, if they are elsewhere now"
    )
    where.add_argument("--superlink", metavar="NAME", help="if not the store's own connection")


def given_move(call: argparse.Namespace) -> str | Deployment | None:
    return Deployment(call.superlink) if call.superlink else call.federation


def add_without(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="NAME",
        help="go on without this member, which the ledger records; may repeat",
    )


def add_columns(parser: argparse.ArgumentParser) -> None:
    for role, text in _COLUMN_HELP.items():
        action = "store" if role in ("id", "label") else "append"
        parser.add_argument(f"--{role}-column", action=action, metavar="NAME", help=text)


def given_columns(call: argparse.Namespace) -> Columns:
    given = {role: getattr(call, f"{role}_column") for role in _COLUMN_HELP}
    return Columns(**{role: names for role, names in given.items() if names})


class Parser(argparse.ArgumentParser):
    """`settings` names a class. It needs scipy, so it is imported only for a command's help."""

    settings = ""

    def format_help(self) -> str:
        if self.settings:
            names = pkgutil.resolve_name(f"fedunlearn.settings:{self.settings}").names()
            self.epilog = f"Settings: {', '.join(names)}."
        return super().format_help()


def add_set(parser: Parser, settings: str) -> None:
    parser.settings = settings
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting; may repeat",
    )


def given_settings(call: argparse.Namespace, *shortcuts: str) -> dict[str, str]:
    """Collect `--set`, and the options that are short for it."""
    settings = {}
    for pair in call.set:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set needs KEY=VALUE, such as rounds=100, but got '{pair}'")
        settings[key.strip()] = value
    for key in shortcuts:
        value = getattr(call, key)
        if value is not None and settings.setdefault(key, value) != value:
            raise InputError(f"--{key} and --set {key}=... disagree. Give one of them.")
    return settings
