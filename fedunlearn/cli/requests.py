"""`fedunlearn forget`, `update` and `erase`, which say what they will do, and ask."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fedunlearn import api
from fedunlearn.cli.arguments import (
    Commands,
    add_columns,
    add_command,
    add_move,
    add_set,
    add_without,
    given_columns,
    given_move,
    given_settings,
    user_path,
)
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import MANIFEST
from fedunlearn.store.plan import Plan


def register(commands: Commands) -> None:
    parser = add_command(commands, forget)
    parser.add_argument("store", metavar="STORE")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--client", action="append", default=[], metavar="NAME", help="may repeat")
    what.add_argument(
        "--at", action="append", default=[], metavar="NAME", help="erase a part of it; may repeat"
    )
    what.add_argument("--resume", action="store_true", help="serve the pending requests")
    what.add_argument("--again", type=int, metavar="N", help="serve request N anew, exactly")
    _add_files(parser, required=False)
    parser.add_argument("--queue", action="store_true", help="only record it, for --resume")
    parser.add_argument(
        "--method",
        default="",
        help="exact: rebuild (default), retrain; approximate: regen, regen-dp, scrub, megu",
    )
    _add_caution(parser)
    add_without(parser)
    parser.add_argument(
        "--audit",
        action=argparse.BooleanOptionalAction,
        help="test if the new model still knows the erased data, which must be at hand",
    )
    parser.add_argument("--reference", default="", help="your case number, for the report")
    parser.add_argument("--received", default="", metavar="DATE", help="when you were asked")
    add_move(parser)
    add_columns(parser)
    add_set(parser, "StoreSettings")

    parser = add_command(commands, update)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument(
        "--add", action="append", default=[], metavar="NAME", help="a new member; may repeat"
    )
    _add_caution(parser)
    add_without(parser)
    add_move(parser)
    add_columns(parser)
    add_set(parser, "StoreSettings")

    parser = add_command(commands, erase)
    parser.add_argument("state", metavar="STATE", help="this member's state folder")
    parser.add_argument("--data", metavar="FOLDER", required=True, help="its tables")
    _add_files(parser, required=True)
    _add_caution(parser)


def _add_files(parser: argparse.ArgumentParser, *, required: bool) -> None:
    files = parser.add_mutually_exclusive_group(required=required)
    files.add_argument("--id", action="append", help="one customer, or other node; may repeat")
    files.add_argument("--nodes", metavar="FILE", help="a table with the column id")
    files.add_argument("--edges", metavar="FILE", help="one with source and target")
    files.add_argument("--features", metavar="FILE", help="one with id and feature")


def _add_caution(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
    parser.add_argument("--yes", action="store_true", help="do not ask before acting")


def forget(call: argparse.Namespace) -> None:
    """take clients, or nodes, edges or features of theirs, out of a store's model"""
    store = api.Store(call.store, federation=given_move(call), columns=given_columns(call))
    how = api.How(
        at=call.at,
        again=call.again,
        queue=call.queue,
        method=call.method,
        settings=given_settings(call),
        without=call.without,
        audit=call.audit,
        reference=call.reference,
        received=call.received,
    )
    with _named_part(call) as what:
        how = api.How(**how, **what)
        if _may_act(call, partial(store.plan, call.client, **how)):
            print(store.resume(**how) if call.resume else store.forget(call.client, **how))


def update(call: argparse.Namespace) -> None:
    """train a store's model anew on its members' current tables, and admit new members"""
    store = api.Store(call.store, federation=given_move(call), columns=given_columns(call))
    settings = given_settings(call)
    if _may_act(
        call, partial(store.plan_update, call.add, settings=settings, without=call.without)
    ):
        print(store.update(call.add, settings=settings, without=call.without))


def erase(call: argparse.Namespace) -> None:
    """at a member of a deployment, file a request for nodes, edges or features"""
    if (user_path(call.state) / MANIFEST).exists():
        raise InputError(f"{call.state} is a store. On one machine, use `forget --at NAME`.")
    state = api.State(call.state)
    with _named_part(call) as what:
        if _may_act(call, partial(state.erase, call.data, dry_run=True, **what)):
            print(state.erase(call.data, **what))


@contextmanager
def _named_part(call: argparse.Namespace) -> Iterator[api.What]:
    """No message carries an id, so those of `--id` reach the client in a file too."""
    if not call.id:
        yield api.What(nodes=call.nodes, edges=call.edges, features=call.features)
        return
    from fedunlearn.tables.writing import write_csv

    with tempfile.TemporaryDirectory(prefix="fedunlearn-") as folder:
        path = Path(folder).resolve() / "ids.csv"
        write_csv(path, ["id", ""], ([node, ""] for node in call.id))
        try:
            yield api.What(nodes=path)
        except InputError as error:
            place = rf"{re.escape(str(path))}(?:, line (\d+))?(.*?)(?:, column 'id')?(?=: | names)"
            raise InputError(re.sub(place, _as_option, str(error))) from None


def _as_option(place: re.Match[str]) -> str:
    return f"--id number {int(place[1]) - 1}{place[2]}" if place[1] else "--id"


def _may_act(call: argparse.Namespace, make_plan: Callable[[], object]) -> bool:
    if call.dry_run:
        print(make_plan())
    elif not call.yes:
        plan = make_plan()
        if isinstance(plan, Plan) and not (plan.has_work or plan.problems):
            print(plan, file=sys.stderr)
        else:
            _confirm(plan)
    return not call.dry_run


def _confirm(plan: object) -> None:
    question = f"{plan}\nThis cannot be undone. Go on? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    if sys.stdin.isatty() and not sys.stderr.isatty():  # or it would wait before a blank screen
        Path(os.ttyname(sys.stdin.fileno())).write_text(question)
    answer = sys.stdin.readline()
    if not answer:
        print(file=sys.stderr)
        raise InputError("no answer, so nothing is changed. --yes answers in advance.")
    if answer.strip().lower() not in ("y", "yes"):
        raise FedunlearnError("not confirmed, so nothing is changed.")
