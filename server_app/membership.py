"""Who takes part in a new model, who joins, and who stays out."""

from collections.abc import Collection, Sequence
from pathlib import Path

from fedunlearn.errors import InputError
from fedunlearn.options import choose
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import Plan
from fedunlearn.store.standing import request_states
from fedunlearn.tables.folder import MAX_CLIENTS, list_clients
from fedunlearn.tasks import Task
from fedunlearn.vocabulary import Erasure
from strategies.request import Request


def lineup_for(
    manifest: Manifest, task: Task, leavers: list[str], erasures: Sequence[Erasure]
) -> tuple[Request, list[str], list[str]]:
    """Also return those who join, and those who are absent."""
    joiners = _joiners_of(manifest, task, leavers)
    members = sorted([*manifest.members, *joiners])
    if not (staying := [name for name in members if name not in leavers]):
        raise InputError(
            f"without {', '.join(leavers)} no client would remain to make a model from. "
            "To forget them all, delete the store."
        )
    remaining, absent = taking_part(staying, task.given.without)
    if both := [name for name in joiners if name in absent]:
        raise InputError(f"'{both[0]}' cannot join an update that goes on without it")
    holders = sorted({erasure.client for erasure in erasures}.intersection(remaining))
    present = [name for name in members if name not in absent]
    return Request(present, leavers, holders), joiners, absent


def taking_part(members: Sequence[str], without: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return those who take part, and those whom the operator has chosen to go on without."""
    absent = sorted({choose("remaining member", name, members) for name in without})
    if len(absent) == len(members):
        raise InputError("--without leaves no member to make a model from")
    return [name for name in members if name not in absent], absent


def _joiners_of(manifest: Manifest, task: Task, leavers: Collection[str]) -> list[str]:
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
        notes.append(f"Folders that are no member's stay out: {', '.join(out)}. --add admits one.")
    return notes
