"""How the requests are to be served, or the reason why they cannot be. No client is asked here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedunlearn.catalog import METHODS
from fedunlearn.errors import InputError, with_remedy
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Requested
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import Plan
from fedunlearn.store.standing import unserved
from fedunlearn.tables.columns import Columns
from fedunlearn.tasks import Task
from fedunlearn.vocabulary import subject_of
from server_app.membership import lineup_for
from server_app.refusals import (
    check_approximate,
    check_audit,
    check_histories,
    check_place,
    default_method,
)
from server_app.requests import Asked, Filings, gather, paperwork_in
from strategies.method import Method, check_settings, histories_to_keep, load_method, require_serves
from strategies.request import Request

_FIXED = ("backbone", "hidden", "seed", "keep")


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


def decide(
    manifest: Manifest, task: Task, kept: Mapping[str, Collection[str]], filings: Filings
) -> Work:
    """`kept` has the histories in the store, and whose records each holds."""
    check_place(manifest, task)
    given, waiting = task.given, unserved(manifest.ledger)
    asked = gather(manifest, given, filings)
    leavers = sorted({name for own in asked for name in own.leavers})
    erasures = [erasure for own in asked for erasure in own.erasures]
    request, joiners, absent = lineup_for(manifest, task, leavers, erasures)

    audit = any(entry.audit for entry in waiting) if given.audit is None else given.audit
    audit = audit and bool(asked or given.at)
    settings = _settings_for(manifest, task, audit=audit)
    columns = manifest.for_requests.columns.updated(given.columns)
    name = _method_for(task, waiting, settings)
    method = load_method(name, settings)
    if method.guarantee is None:
        raise InputError(f"'{name}' gives no guarantee: it is a control for experiments.")
    _require_serves_all(name, method, task, asked, settings)
    if method.guarantee == "approximate":
        check_approximate(manifest, request, erasures, waiting, name)
        # What counts for a history is how the model was trained.
        method.prepare(StoreSettings.parse(manifest.settings))
        check_histories(method, name, settings, request, kept)
    if audit:
        check_audit(manifest, leavers, erasures, deployed=not task.federation)

    plan = Plan(
        is_update=task.is_update,
        joiners=joiners,
        leavers=leavers,
        erasures=erasures,
        remaining=request.remaining,
        absent=absent,
        method=name,
        guarantee=method.guarantee,
        asks_leavers=bool(leavers) and (method.asks_leavers or audit),
        audit=audit,
        received=paperwork_in(given).get("received"),
    )
    place = task.place(manifest.for_requests.superlink)
    how = plan.model_dump(include={"method", "guarantee", "audit"}) | place
    how |= {"settings": settings.as_json(), "columns": columns}
    if task.is_update:  # should it fail, `forget --resume` is to serve them as it would have
        how |= manifest.for_requests.model_dump(include={"settings", "columns"})
        how["method"] = default_method(StoreSettings.parse(manifest.settings))
    as_they_are = waiting if task.is_update else []
    entries = as_they_are + [Requested(**vars(own), **how) for own in asked[len(as_they_are) :]]
    return Work(entries, request, method, settings, columns, plan, place)


def _method_for(task: Task, waiting: Sequence[Requested], settings: StoreSettings) -> str:
    """That of the requests that wait, if the command only goes on with them or joins the queue."""
    given, name = task.given, default_method(settings)
    if waiting and (
        not given.names_a_request or (given.queue and waiting[-1].guarantee == "exact")
    ):
        name = waiting[-1].method
    return "retrain" if task.is_update else METHODS.check(given.method or name)


def _require_serves_all(
    name: str, method: Method, task: Task, asked: Sequence[Asked], settings: StoreSettings
) -> None:
    if task.given.kind:
        require_serves(name, method, task.given.kind)
    for own in asked:
        subject = subject_of(own.leavers, own.erasures)
        with with_remedy(f"To forget {subject}, give --method {default_method(settings)}."):
            require_serves(name, method, own.kind)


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
