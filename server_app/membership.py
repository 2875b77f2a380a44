"""Who joins a store in an update, and who stays out."""

from collections.abc import Collection
from pathlib import Path

from fedunlearn.errors import InputError
from fedunlearn.options import choose
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import Plan
from fedunlearn.store.standing import request_states
from fedunlearn.tables.folder import MAX_CLIENTS, list_clients
from fedunlearn.tasks import Task


def joiners_of(manifest: Manifest, task: Task, leavers: Collection[str]) -> list[str]:
    """To add a member again does nothing, so that a command can be repeated."""
    named = task.given.joiners
    if named and not task.is_update:
        raise InputError("only `update` adds members")
    if leaving := [name for name in named if name in leavers]:
        raise InputError(f"'{leaving[0]}' is about to be forgotten. Add it once that is done.")
    joiners = sorted(set(named) - set(manifest.members))
    if not all(joiners) or len(manifest.members) + len(joiners) > MAX_CLIENTS:
        raise InputError(f"--add needs a name, and a store has {MAX_CLIENTS:,} members at most")
    for name in joiners if task.federation else ():
        choose(f"folder in {task.federation}:", name, list_clients(Path(task.federation)))
    return joiners


def notes_on_members(manifest: Manifest, task: Task, plan: Plan) -> list[str]:
    notes = [
        f"{name} was forgotten by request {request.id}. Its data will be in the model again."
        for request in request_states(manifest.ledger)
        for name in request.leavers
        if name in plan.joiners
    ]
    folders = list_clients(Path(task.federation)) if task.federation and plan.is_update else []
    if out := [name for name in folders if name not in (*manifest.members, *plan.joiners)]:
        notes.append(f"No members, and so left out: {', '.join(out)}. --add admits one.")
    return notes
