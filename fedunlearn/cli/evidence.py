"""`fedunlearn verify` and `report`."""

import argparse

from fedunlearn import api
from fedunlearn.cli.arguments import (
    Commands,
    add_command,
    add_move,
    add_set,
    given_move,
    given_settings,
    user_path,
)
from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError


def register(commands: Commands) -> None:
    parser = add_command(commands, verify)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--no-replay", action="store_true", help="ask no client")
    parser.add_argument("--head", metavar="HASH", help="from an earlier report")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_move(parser)
    add_set(parser, "ReplaySettings")

    parser = add_command(commands, report)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--out", metavar="DIR", required=True, type=user_path)
    parser.add_argument(
        "--request", action="append", default=[], type=int, metavar="N", help="only this; repeats"
    )


def verify(call: argparse.Namespace) -> None:
    """check a store's ledger and model, and replay its latest request"""
    store = api.Store(call.store, federation=given_move(call))
    found = store.verify(replay=not call.no_replay, head=call.head, settings=given_settings(call))
    print(found.model_dump_json(indent=2) if call.json else found, flush=True)
    if found.replay.outcome == "cannot replay":
        raise FedunlearnError("the ledger and the model agree, but cannot replay the request.")
    if not found.passed:
        raise FedunlearnError(f"{store.path} is altered. Restore it from a copy.")


def report(call: argparse.Namespace) -> None:
    """write the evidence of a store's requests, as a page and as JSON"""
    written = api.Store(call.store).report(call.out, call.request)
    exact = [own for own in written.requests if own.guarantee == "exact" and own.served]
    if not written.replay_failed and any(not (own.replayed or own.later_replayed) for own in exact):
        Console().notes(
            ["no replay is on record yet. For the report to show one, run `verify` first."]
        )
    print(call.out / "report.html")
