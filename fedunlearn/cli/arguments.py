"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING

from fedunlearn.errors import InputError

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def add_set(parser: argparse.ArgumentParser) -> None:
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
