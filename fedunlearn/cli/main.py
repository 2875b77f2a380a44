"""Parse the call, run one command, and turn a failure into a message and an exit status."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence

from fedunlearn import __version__
from fedunlearn.cli import data, deployment, evidence, experiment, requests, store
from fedunlearn.cli.arguments import Parser
from fedunlearn.errors import FedunlearnError


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="fedunlearn", description="Federated graph learning that can forget.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (data, store, requests, evidence, deployment, experiment):
        group.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    call = build_parser().parse_args(arguments)
    try:
        call.command(call)
    except FedunlearnError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = ". If `status` shows unfinished work, go on with --resume." * hasattr(call, "resume")
        print(f"interrupted{hint}", file=sys.stderr)
        return 1
    return 0


def run() -> None:
    # As Ctrl-C does, these unwind the stack, which ends the processes that we started.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main())
