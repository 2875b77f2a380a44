"""Why a store cannot serve a request in the way that is asked."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from fedunlearn.errors import InputError
from fedunlearn.options import choose
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Requested
from fedunlearn.store.manifest import Manifest
from fedunlearn.tasks import Task
from fedunlearn.vocabulary import Erasure
from strategies.method import Method
from strategies.request import Request


def default_method(settings: StoreSettings) -> str:
    return "rebuild" if settings.has_rebuild else "retrain"


def check_place(manifest: Manifest, task: Task) -> None:
    if task.federation and not manifest.federation:
        raise InputError(
            "the members hold copies, which a folder cannot replace. Leave --federation out."
        )
    if task.given.at and not task.federation:
        raise InputError(
            "ids stay at their member. Its operator files the request there, with `fedunlearn "
            "erase`, and `forget --resume` here then serves it."
        )
    for name in task.given.at:
        choose("member", name, manifest.members)


def check_audit(
    manifest: Manifest, leavers: list[str], erasures: Sequence[Erasure], *, deployed: bool
) -> None:
    """On one machine, what is left of an approximate leaver can be audited from its folder."""
    at_hand = manifest.members if deployed else manifest.forgettable
    if gone := [name for name in leavers if name not in at_hand]:
        raise InputError(f"'{gone[0]}' has left already, and so cannot take part in an audit.")
    if done := manifest.served(erasures):
        raise InputError(f"{done[0]}: erased already, and so not to be read again for an audit.")


def check_approximate(
    manifest: Manifest,
    request: Request,
    erasures: Sequence[Erasure],
    waiting: list[Requested],
    name: str,
) -> None:
    if exact := [entry.id for entry in waiting if entry.guarantee == "exact"]:
        raise InputError(
            f"request {exact[0]} is pending as an exact one, which '{name}' is not. "
            "Finish it first, with --resume."
        )
    if held := [member for member in manifest.clients if member not in request.members]:
        raise InputError(
            f"'{name}' starts from the old model, which '{held[0]}' is in. Only an exact method "
            "can go on without it."
        )
    if gone := [own for own in (*request.leavers, *request.holders) if own not in manifest.clients]:
        why = "is not in the model" if gone[0] in manifest.absent else "has left already"
        raise InputError(f"'{gone[0]}' {why}. Only an exact method can take out more.")
    if done := manifest.served(erasures):
        raise InputError(f"{done[0]}: erased already. Only an exact method can take out more.")


def check_histories(
    method: Method,
    name: str,
    settings: StoreSettings,
    request: Request,
    kept: Mapping[str, Collection[str]],
) -> None:
    needed = [kind.name for kind in method.needs]
    if missing := [history for history in needed if history not in kept]:
        why = f"Training keeps it only with --set {shlex.quote('keep=' + ','.join(needed))}"
        if set(missing) <= set(settings.keep):
            why = "The setting 'keep' did keep it, but an earlier request has deleted it"
        raise InputError(
            f"'{name}' needs the history '{missing[0]}', which this store does not have. {why}. "
            f"The default method, '{default_method(settings)}', needs nothing kept."
        )
    for kind in method.needs:
        if late := [owner for owner in kind.read_by(request) if owner not in kept[kind.name]]:
            raise InputError(
                f"'{name}' needs the history '{kind.name}' of '{late[0]}', but training went "
                f"without it, or an erasure there has deleted it. The default method, "
                f"'{default_method(settings)}', needs nothing kept."
            )
