"""From what a user asks to the work that is to be done, or to the reason why it cannot be."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedunlearn.catalog import METHODS
from fedunlearn.dates import read_past_date
from fedunlearn.errors import InputError, with_remedy
from fedunlearn.options import choose
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Requested
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import Plan
from fedunlearn.store.standing import as_last_recorded, request_states, unserved
from fedunlearn.tables.columns import Columns
from fedunlearn.tasks import Arguments, Task
from fedunlearn.vocabulary import Erasure, subject_of
from server_app.membership import joiners_of
from server_app.refusals import check_approximate, check_audit, check_histories, default_method
from strategies.method import Method, check_settings, histories_to_keep, load_method, require_serves
from strategies.request import Request

_FIXED = ("backbone", "hidden", "seed", "keep")
_ASKED = {"id", "kind", "leavers", "erasures", "reference", "received"}
MAX_REFERENCE = 200


@dataclass(frozen=True)
class Work:
    """All the requests that wait, and any new ones. They are served together."""

    entries: list[Requested]
    request: Request
    method: Method
    settings: StoreSettings
    columns: Columns
    plan: Plan
    place: dict[str, Any]


@dataclass(frozen=True)
class Filed:
    """What clients have filed: `named` is this command's request, and `found` are others."""

    named: Sequence[Erasure] = ()
    found: Sequence[Erasure] = ()


def decide(
    manifest: Manifest, task: Task, kept: Mapping[str, Collection[str]], filed: Filed
) -> Work:
    """`kept` has the histories in the store, and whose records each holds."""
    given, waiting = task.given, unserved(manifest.ledger)
    _check_place(manifest, task)
    asked = _requests(manifest, given, filed)
    leavers = sorted({name for own in asked for name in own["leavers"]})
    erasures = [erasure for own in asked for erasure in own["erasures"]]
    joiners = joiners_of(manifest, task, leavers)
    members = sorted([*manifest.members, *joiners])
    staying = [name for name in members if name not in leavers]
    if not staying:
        raise InputError(
            f"without {', '.join(leavers)} no client would remain to make a model from. "
            "To forget them all, delete the store."
        )
    remaining, absent = taking_part(staying, given.without)
    if both := [name for name in joiners if name in absent]:
        raise InputError(f"'{both[0]}' cannot join an update that goes on without it")
    holders = sorted({erasure.client for erasure in erasures}.intersection(remaining))
    request = Request([name for name in members if name not in absent], leavers, holders)

    audit = any(entry.audit for entry in waiting) if given.audit is None else given.audit
    audit = audit and bool(asked or given.at)
    settings = _settings_for(manifest, task, audit=audit)
    columns = manifest.for_requests.columns.updated(given.columns)
    joins = waiting and given.queue and waiting[-1].guarantee == "exact"
    as_before = waiting[-1].method if joins or (waiting and not given.names_a_request) else ""
    name = METHODS.check(given.method or as_before or default_method(settings))
    name = "retrain" if task.is_update else name
    method = load_method(name, settings)
    if method.guarantee is None:
        raise InputError(f"'{name}' gives no guarantee: it is a control for experiments.")
    if given.kind:
        require_serves(name, method, given.kind)
    for own in asked:
        subject = subject_of(own["leavers"], own["erasures"])
        with with_remedy(f"To forget {subject}, give --method {default_method(settings)}."):
            require_serves(name, method, own["kind"])
    if method.guarantee == "approximate":
        check_approximate(manifest, request, erasures, waiting, name)
        # What counts for a history is how the model was trained.
        method.prepare(StoreSettings.parse(manifest.settings))
        check_histories(method, name, settings, request, kept)

    if audit:
        check_audit(manifest, leavers, erasures, deployed=not task.federation)

    how: dict[str, Any] = {
        "method": name,
        "guarantee": method.guarantee,
        "settings": settings.as_json(),
        "columns": columns,
        "audit": audit,
        **(place := task.place(manifest.for_requests.superlink)),
    }
    plan = Plan(
        is_update=task.is_update,
        joiners=joiners,
        leavers=leavers,
        erasures=erasures,
        remaining=remaining,
        absent=absent,
        method=name,
        guarantee=method.guarantee,
        asks_leavers=bool(leavers) and (method.asks_leavers or audit),
        audit=audit,
        received=_paperwork(given).get("received"),
    )
    entries = [Requested(**own, **how) for own in asked]
    if task.is_update:  # should it fail, `forget --resume` is to serve them as it would have
        usual = manifest.for_requests.model_dump(include={"settings", "columns"})
        usual["method"] = default_method(StoreSettings.parse(manifest.settings))
        entries = [*waiting, *(Requested(**own, **how | usual) for own in asked[len(waiting) :])]
    return Work(entries, request, method, settings, columns, plan, place)


def _check_place(manifest: Manifest, task: Task) -> None:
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


def _named(manifest: Manifest, given: Arguments, filed: Filed) -> tuple[list[str], list[Erasure]]:
    """The leavers or the erasures that this command is about."""
    if given.again is None:
        known = {name for entry in unserved(manifest.ledger) for name in entry.leavers}
        for name in sorted(set(given.leavers) - known):
            _check_leaver(manifest, name, given.method)
        return given.leavers, list(filed.named)
    earlier = {str(key): own for key, own in as_last_recorded(manifest.ledger).items()}
    again = earlier[choose("request", str(given.again), earlier)]
    if again not in unserved(manifest.ledger) and (back := {*again.leavers} & {*manifest.members}):
        raise InputError(f"'{min(back)}' has joined again since. To forget it, give --client.")
    return again.leavers, again.erasures


def _requests(manifest: Manifest, given: Arguments, filed: Filed) -> list[dict[str, Any]]:
    """Those that wait; what is named, unless it is among them; and what clients have filed."""
    waiting, (leavers, erasures) = unserved(manifest.ledger), _named(manifest, given, filed)
    new: list[dict[str, Any]] = []
    if names := [name for name in leavers if not any(name in own.leavers for own in waiting)]:
        new.append({"kind": "client", "leavers": names, "erasures": []})
    named = [one for one in erasures if not any(one in own.erasures for own in waiting)]
    for group in filter(None, [named, *([one] for one in filed.found)]):
        new.append({"kind": group[0].kind, "leavers": [], "erasures": group})
    numbered = enumerate(new, start=len(request_states(manifest.ledger)) + 1)
    requests = [{key: getattr(own, key) for key in _ASKED} for own in waiting]
    requests += [own | {"id": number} for number, own in numbered]
    paperwork = _paperwork(given)
    for own in requests:
        is_named = {*own["leavers"], *own["erasures"]} & {*leavers, *erasures}
        if is_named or (len(requests) == 1 and not given.names_a_request):
            own |= paperwork
        elif not given.names_a_request:  # each of several keeps its own case number
            own |= {key: value for key, value in paperwork.items() if not own.get(key)}
    return requests


def _settings_for(manifest: Manifest, task: Task, *, audit: bool) -> StoreSettings:
    stored = StoreSettings.parse(manifest.settings)
    start = stored if task.is_update else StoreSettings.parse(manifest.for_requests.settings)
    settings = start.updated(task.given.settings)
    if fixed := [key for key in _FIXED if getattr(settings, key) != getattr(stored, key)]:
        if not task.is_update:
            raise InputError(f"setting '{fixed[0]}' was fixed by `train`; only `update` changes it")
        if audit:
            raise InputError(
                f"a request waits for its audit, which needs '{fixed[0]}' as it is. Serve it "
                "first, with `forget --resume`."
            )
    check_settings(settings)
    if task.is_update:
        histories_to_keep(settings)
    return settings


def taking_part(members: Sequence[str], without: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return those who take part, and those whom the operator has chosen to go on without."""
    absent = sorted({choose("remaining member", name, members) for name in without})
    if len(absent) == len(members):
        raise InputError("--without leaves no member to make a model from")
    return [name for name in members if name not in absent], absent


def _paperwork(given: Arguments) -> dict[str, Any]:
    if len(given.reference) > MAX_REFERENCE:
        raise InputError(f"--reference is for a case number, of {MAX_REFERENCE} characters at most")
    paperwork = {
        "reference": given.reference.strip(),
        "received": given.received and read_past_date(given.received),
    }
    return {key: value for key, value in paperwork.items() if value}


def _check_leaver(manifest: Manifest, name: str, method: str) -> None:
    """A client that has left may be named again with a method, to make the model anew."""
    present = manifest.forgettable
    for request in request_states(manifest.ledger):
        if name in request.leavers and name not in present:
            if method:
                return
            hint = "Name a --method to make the model anew."
            hint = "Finish that with --resume." if request.state == "pending" else hint
            raise InputError(f"'{name}' was forgotten already, by request {request.id}. {hint}")
    choose("client", name, present)
