"""Which requests a command is about: its own, those that wait, and those filed at members."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from typing import Any

from fedunlearn.dates import read_past_date
from fedunlearn.errors import InputError
from fedunlearn.options import choose
from fedunlearn.store.ledger import Requested
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.standing import as_last_recorded, inexact, request_states, unserved
from fedunlearn.tasks import Arguments
from fedunlearn.vocabulary import Erasure, Kind

MAX_REFERENCE = 200


@dataclass(frozen=True)
class Filings:
    """What clients have filed: `named` is this command's request, and `found` are others."""

    named: Sequence[Erasure] = ()
    found: Sequence[Erasure] = ()


@dataclass(frozen=True)
class Asked:
    """A request, without the way in which it is to be served."""

    id: int
    kind: Kind
    leavers: list[str] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    reference: str = ""
    received: date | None = None

    @classmethod
    def of(cls, own: Requested) -> "Asked":
        return cls(own.id, own.kind, own.leavers, own.erasures, own.reference, own.received)


def gather(manifest: Manifest, given: Arguments, filings: Filings) -> list[Asked]:
    """What is named again while it waits stays one request."""
    leavers, erasures = _named(manifest, given, filings)
    waiting = list(map(Asked.of, unserved(manifest.ledger)))
    numbers, new = count(len(request_states(manifest.ledger)) + 1), []
    if names := [name for name in leavers if not any(name in own.leavers for own in waiting)]:
        new.append(Asked(next(numbers), "client", leavers=names))
    named = [one for one in erasures if not any(one in own.erasures for own in waiting)]
    for group in filter(None, [named, *([one] for one in filings.found)]):
        new.append(Asked(next(numbers), group[0].kind, erasures=group))
    requests, paperwork = waiting + new, paperwork_in(given)

    def with_paperwork(own: Asked) -> Asked:
        if given.names_a_request:
            is_named = {*own.leavers, *own.erasures} & {*leavers, *erasures}
            return replace(own, **paperwork) if is_named else own
        # Each of several keeps its own case number.
        lacking = {key: value for key, value in paperwork.items() if not getattr(own, key)}
        return replace(own, **(paperwork if len(requests) == 1 else lacking))

    return list(map(with_paperwork, requests))


def paperwork_in(given: Arguments) -> dict[str, Any]:
    if len(given.reference) > MAX_REFERENCE:
        raise InputError(f"--reference is for a case number, of {MAX_REFERENCE} characters at most")
    paperwork = {
        "reference": given.reference.strip(),
        "received": given.received and read_past_date(given.received),
    }
    return {key: value for key, value in paperwork.items() if value}


def _named(
    manifest: Manifest, given: Arguments, filings: Filings
) -> tuple[list[str], list[Erasure]]:
    """The leavers or the erasures that this command is about."""
    if given.again is None:
        known = {name for entry in unserved(manifest.ledger) for name in entry.leavers}
        for name in sorted(set(given.leavers) - known):
            _check_leaver(manifest, name, given.method)
        return given.leavers, _still_to_erase(manifest, given, filings.named)
    earlier = {str(key): own for key, own in as_last_recorded(manifest.ledger).items()}
    again = earlier[choose("request", str(given.again), earlier)]
    if again not in unserved(manifest.ledger) and (back := {*again.leavers} & {*manifest.members}):
        raise InputError(f"'{min(back)}' has joined again since. To forget it, give --client.")
    return again.leavers, again.erasures


def _still_to_erase(
    manifest: Manifest, given: Arguments, named: Sequence[Erasure]
) -> list[Erasure]:
    """To repeat an erasure that is served exactly does nothing, unless it asks for more."""
    again = given.method or given.audit
    loose = [own for request in inexact(manifest.ledger) for own in request.erasures]
    served = manifest.served(named)
    return [own for own in named if again or own in loose or own not in served]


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
    try:
        choose("client", name, present)
    except InputError as error:
        raise InputError(f"{error} For one customer, give --at NAME --id ID.") from None
