"""`fedunlearn train`, `predict` and `status`."""

import argparse
import json

from fedunlearn import api
from fedunlearn.cli.arguments import (
    Commands,
    add_columns,
    add_command,
    add_federation,
    add_set,
    add_without,
    given_columns,
    given_federation,
    given_settings,
    user_path,
)
from fedunlearn.console import Console
from fedunlearn.errors import InputError
from fedunlearn.store.manifest import COPY, MANIFEST


def register(commands: Commands) -> None:
    parser = add_command(commands, train)
    add_federation(parser)
    parser.add_argument("--store", required=True, help="a new folder for the model and its ledger")
    parser.add_argument("--resume", action="store_true", help="finish a training that was cut off")
    add_without(parser)
    add_columns(parser)
    add_set(parser, "StoreSettings")

    parser = add_command(commands, predict)
    parser.add_argument("store", metavar="STORE", help="or a member's state folder")
    parser.add_argument("folder", metavar="FOLDER", help="one client's tables; labels are optional")
    parser.add_argument("--out", metavar="FILE.csv", required=True, type=user_path)
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")

    parser = add_command(commands, status)
    parser.add_argument("store", metavar="STORE", help="or a member's state folder")
    parser.add_argument("--json", action="store_true", help="print JSON")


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
    Console().notes(prediction.notes)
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
