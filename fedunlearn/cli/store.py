"""`fedunlearn train`, `forget`, `update`, `erase`, `predict` and `status`."""

import argparse
import json
import sys

from fedunlearn import api
from fedunlearn.cli.arguments import (
    Commands,
    add_columns,
    add_command,
    add_federation,
    add_move,
    add_set,
    add_without,
    given_columns,
    given_federation,
    given_move,
    given_settings,
    user_path,
)
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import COPY, MANIFEST


def register(commands: Commands) -> None:
    parser = add_command(commands, train)
    add_federation(parser)
    parser.add_argument("--store", required=True, help="a new folder for the model and its ledger")
    parser.add_argument("--resume", action="store_true", help="finish a training that was cut off")
    add_without(parser)
    add_columns(parser)
    add_set(parser, "StoreSettings")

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

    parser = add_command(commands, predict)
    parser.add_argument("store", metavar="STORE", help="or a member's state folder")
    parser.add_argument("folder", metavar="FOLDER", help="one client's tables; labels are optional")
    parser.add_argument("--out", metavar="FILE.csv", required=True, type=user_path)
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")

    parser = add_command(commands, status)
    parser.add_argument("store", metavar="STORE", help="or a member's state folder")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_files(parser: argparse.ArgumentParser, *, required: bool) -> None:
    files = parser.add_mutually_exclusive_group(required=required)
    files.add_argument("--nodes", metavar="FILE", help="a table with the column id")
    files.add_argument("--edges", metavar="FILE", help="one with source and target")
    files.add_argument("--features", metavar="FILE", help="one with id and feature")


def _add_caution(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
    parser.add_argument("--yes", action="store_true", help="do not ask before acting")


def train(call: argparse.Namespace) -> None:
    """train one model on all clients' tables, into a store"""
    store = api.train(
        given_federation(call),
        call.store,
        columns=given_columns(call),
        settings=given_settings(call),
        resume=call.resume,
        without=call.without,
    )
    print(store.status())


def forget(call: argparse.Namespace) -> None:
    """take clients, or nodes, edges or features of theirs, out of a store's model"""
    store = api.Store(call.store, federation=given_move(call), columns=given_columns(call))
    how = api.How(
        at=call.at,
        nodes=call.nodes,
        edges=call.edges,
        features=call.features,
        again=call.again,
        queue=call.queue,
        method=call.method,
        settings=given_settings(call),
        without=call.without,
        audit=call.audit,
        reference=call.reference,
        received=call.received,
    )
    if call.dry_run or not call.yes:
        plan = store.plan(call.client, **how)
        print(plan, file=sys.stdout if call.dry_run else sys.stderr)
        if call.dry_run:
            return
        if plan.subject or plan.problems:
            _confirm()
    print(store.resume(**how) if call.resume else store.forget(call.client, **how))


def update(call: argparse.Namespace) -> None:
    """train a store's model anew on its members' current tables, and admit new members"""
    store = api.Store(call.store, federation=given_move(call), columns=given_columns(call))
    settings = given_settings(call)
    if call.dry_run or not call.yes:
        plan = store.plan_update(call.add, settings=settings, without=call.without)
        print(plan, file=sys.stdout if call.dry_run else sys.stderr)
        if call.dry_run:
            return
        _confirm()
    print(store.update(call.add, settings=settings, without=call.without))


def erase(call: argparse.Namespace) -> None:
    """at a member of a deployment, file a request for nodes, edges or features"""
    if (user_path(call.state) / MANIFEST).exists():
        raise InputError(f"{call.state} is a store. On one machine, use `forget --at NAME`.")
    state, what = api.State(call.state), api.What(nodes=call.nodes, edges=call.edges)
    what["features"] = call.features
    if call.dry_run or not call.yes:
        plan = state.erase(call.data, dry_run=True, **what)
        print(plan, file=sys.stdout if call.dry_run else sys.stderr)
        if call.dry_run:
            return
        _confirm()
    print(state.erase(call.data, **what))


def _confirm() -> None:
    print("This cannot be undone. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        print(file=sys.stderr)
        raise InputError("no answer, so nothing is changed. --yes answers in advance.")
    if answer.strip().lower() not in ("y", "yes"):
        raise FedunlearnError("not confirmed, so nothing is changed.")


def predict(call: argparse.Namespace) -> None:
    """classify the nodes in a folder of tables"""
    from fedunlearn.tables.folder import is_table

    store, out = _store_or_state(call.store), call.out.resolve()
    in_store = isinstance(store, api.Store) and out.is_relative_to(store.path)
    if is_table(out) or in_store or out == store.path / COPY:
        raise InputError(f"{out} is named as a client's table, or in the store. Choose another.")
    if (call.out.exists() and not out.is_file()) or not out.parent.is_dir():
        raise InputError(f"--out needs a file in a folder that exists, but got {call.out}")
    if out.suffix.lower() in (".parquet", ".tsv", ".xlsx", ".json"):
        raise InputError(f"predictions are written as CSV, so name the file {out.stem}.csv")
    prediction = store.predict(call.folder)
    prediction.write(out, probabilities=call.probabilities)
    for note in prediction.notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{call.out}: {len(prediction.ids):,} nodes")


def status(call: argparse.Namespace) -> None:
    """show a store's model, clients and requests"""
    holder = _store_or_state(call.store)
    if isinstance(holder, api.Store):
        found = holder.status()
        print(found.model_dump_json(indent=2) if call.json else found)
    else:
        model, waiting = holder.model(), holder.waiting()
        content = {"model": model.model_dump(), "waiting": [own.model_dump() for own in waiting]}
        lines = [f"model   {model.path}", f"sha256  {model.sha256}"]
        lines += [f"waiting {erasure}" for erasure in waiting]
        print(json.dumps(content, indent=2) if call.json else "\n".join(lines))


def _store_or_state(path: str) -> api.Store | api.State:
    folder = user_path(path)
    is_state = (folder / COPY).exists() and not (folder / MANIFEST).exists()
    return api.State(path) if is_state else api.Store(path)
