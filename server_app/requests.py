"""From what a user asks to the work that is to be done, or to the reason why it cannot be."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedunlearn.catalog import BACKBONES, METHODS
from fedunlearn.dates import read_past_date
from fedunlearn.errors import InputError
from fedunlearn.models.linear import HoldsLinear
from fedunlearn.options import choose
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Requested, request_states, unserved
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import Plan
from fedunlearn.tables.columns import Columns
from fedunlearn.tasks import Arguments, Task
from strategies.method import Method, check_settings, load_method
from strategies.request import Request

_FIXED = ("backbone", "hidden", "seed", "keep")
_ASKED = {"id", "leavers", "reference", "received"}
MAX_REFERENCE = 200


@dataclass(frozen=True)
class Work:
    """All the requests that wait, and a new one if there is one. They are served together."""

    entries: list[Requested]
    request: Request
    method: Method
    settings: StoreSettings
    columns: Columns
    plan: Plan


def decide(manifest: Manifest, task: Task, kept: Mapping[str, Collection[str]]) -> Work:
    """`kept` has the histories in the store, and whose records each holds."""
    given, waiting = task.given, unserved(manifest.ledger)
    if task.federation and not manifest.federation:
        raise InputError(
            "the members hold copies, which a folder cannot replace. Leave --federation out."
        )
    known = {name for entry in waiting for name in entry.leavers}
    new = [
        _check_leaver(manifest, name, given.method) for name in given.leavers if name not in known
    ]
    leavers = sorted({*known, *new})
    staying = [name for name in manifest.members if name not in leavers]
    if not staying:
        raise InputError(
            f"without {', '.join(leavers)} no client would remain to make a model from. "
            "To forget them all, delete the store."
        )
    remaining, absent = taking_part(staying, given.without)
    request = Request([name for name in manifest.members if name not in absent], leavers)

    stored = StoreSettings.parse(manifest.settings)
    settings = StoreSettings.parse(manifest.for_requests.settings).updated(given.settings)
    columns = manifest.for_requests.columns.updated(given.columns)
    if fixed := [key for key in _FIXED if getattr(settings, key) != getattr(stored, key)]:
        raise InputError(
            f"setting '{fixed[0]}' was fixed by `train`, and a request cannot change it"
        )
    check_settings(settings)
    as_before = waiting[-1].method if waiting and not given.leavers else ""
    name = METHODS.check(given.method or as_before or default_method(settings))
    method = load_method(name, settings)
    if method.guarantee is None:
        raise InputError(f"'{name}' gives no guarantee: it is a control for experiments.")
    if method.guarantee == "approximate":
        _check_approximate(manifest, request, absent, waiting, name)
        method.prepare(stored)  # what counts for a history is how the model was trained
        _check_histories(method, name, settings, request, kept)

    audit = any(entry.audit for entry in waiting) if given.audit is None else given.audit
    if audit:
        _check_audit(manifest, leavers, deployed=not task.federation)

    how: dict[str, Any] = {
        "method": name,
        "guarantee": method.guarantee,
        "settings": settings.as_json(),
        "columns": columns,
        "audit": audit,
        **task.place(manifest.for_requests.superlink),
    }
    entries = [Requested(**entry.model_dump(include=_ASKED), **how) for entry in waiting]
    if new:
        entries.append(Requested(id=len(request_states(manifest.ledger)) + 1, leavers=new, **how))
    if (paperwork := _paperwork(given)) and not entries:
        raise InputError("no request is waiting, and the ledger's finished ones cannot be changed.")
    entries = [
        entry.model_copy(update=paperwork)
        if not given.leavers or set(entry.leavers) & set(given.leavers)
        else entry
        for entry in entries
    ]
    plan = Plan(
        leavers=list(request.leavers),
        remaining=remaining,
        absent=absent,
        method=name,
        guarantee=method.guarantee,
        asks_leavers=method.asks_leavers or audit,
        audit=audit,
        received=paperwork.get("received"),
    )
    return Work(entries, request, method, settings, columns, plan)


def taking_part(members: Sequence[str], without: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return those who take part, and those whom the operator has chosen to go on without."""
    absent = sorted({choose("remaining member", name, members) for name in without})
    if len(absent) == len(members):
        raise InputError("--without leaves no member to make a model from")
    return [name for name in members if name not in absent], absent


def default_method(settings: StoreSettings) -> str:
    return "rebuild" if isinstance(BACKBONES.load(settings.backbone), HoldsLinear) else "retrain"


def _paperwork(given: Arguments) -> dict[str, Any]:
    if len(given.reference) > MAX_REFERENCE:
        raise InputError(f"--reference is for a case number, of {MAX_REFERENCE} characters at most")
    paperwork = {
        "reference": given.reference.strip(),
        "received": given.received and read_past_date(given.received),
    }
    return {key: value for key, value in paperwork.items() if value}


def _check_audit(manifest: Manifest, leavers: list[str], *, deployed: bool) -> None:
    """On one machine, what is left of an approximate leaver can be audited from its folder."""
    at_hand = manifest.members if deployed else manifest.forgettable
    if gone := [name for name in leavers if name not in at_hand]:
        raise InputError(f"'{gone[0]}' has left already, and so cannot take part in an audit.")


def _check_leaver(manifest: Manifest, name: str, method: str) -> str:
    """A client that has left may be named again with a method, to make the model anew."""
    present = manifest.forgettable
    for request in request_states(manifest.ledger):
        if name in request.leavers and name not in present:
            if method:
                return name
            hint = "Name a --method to make the model anew."
            hint = "Finish that with --resume." if request.state == "pending" else hint
            raise InputError(f"'{name}' was forgotten already, by request {request.id}. {hint}")
    return choose("client", name, present)


def _check_approximate(
    manifest: Manifest, request: Request, absent: list[str], waiting: list[Requested], name: str
) -> None:
    if exact := [entry.id for entry in waiting if entry.guarantee == "exact"]:
        raise InputError(
            f"request {exact[0]} is pending as an exact one, which '{name}' is not. "
            "Finish it first, with --resume."
        )
    if held := [member for member in absent if member in manifest.clients]:
        raise InputError(
            f"'{name}' starts from the old model, which '{held[0]}' is in. Only an exact method "
            "can go on without it."
        )
    if gone := [leaver for leaver in request.leavers if leaver not in manifest.clients]:
        why = "is not in the model" if gone[0] in manifest.absent else "has left already"
        raise InputError(f"'{gone[0]}' {why}. Only an exact method can take out more.")


def _check_histories(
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
                f"without it. The default method, '{default_method(settings)}', needs nothing kept."
            )
