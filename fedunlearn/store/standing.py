"""How things stand, as it follows from a ledger."""

from collections.abc import Sequence
from typing import Any, Literal

from fedunlearn.audit.figures import Verdict
from fedunlearn.records import Record
from fedunlearn.store.ledger import Bound, Delivered, Entry, Purged, Requested, Served, Trained
from fedunlearn.vocabulary import Erasure, Guarantee, Kind, subject_of


class RequestState(Record):
    """One request, as the entries about it leave it. It is `done` once the store is purged."""

    id: int
    kind: Kind
    leavers: list[str]
    erasures: list[Erasure]
    state: Literal["pending", "done"]
    method: str
    guarantee: Guarantee
    requested: str
    rounds: int | None = None
    seconds: float | None = None
    verdict: Verdict | None = None

    @property
    def subject(self) -> str:
        return subject_of(self.leavers, self.erasures)


def unserved(ledger: Sequence[Entry]) -> list[Requested]:
    waiting: dict[int, Requested] = {}
    for entry in ledger:
        if isinstance(entry, Requested):
            waiting[entry.id] = entry
        elif isinstance(entry, Served):
            waiting = {
                key: request for key, request in waiting.items() if key not in entry.requests
            }
    return list(waiting.values())


def as_last_recorded(ledger: Sequence[Entry]) -> dict[int, Requested]:
    return {entry.id: entry for entry in ledger if isinstance(entry, Requested)}


def request_states(ledger: Sequence[Entry]) -> list[RequestState]:
    states: dict[int, dict[str, Any]] = {}
    for entry in ledger:
        if isinstance(entry, Requested):
            state = states.setdefault(entry.id, {"requested": entry.time, "state": "pending"})
            state |= entry.model_dump(
                include={"id", "kind", "leavers", "erasures", "method", "guarantee"}
            )
        elif isinstance(entry, Served):
            for key in entry.requests:
                states[key] |= entry.model_dump(
                    include={"method", "guarantee", "rounds", "seconds"}
                )
                states[key]["verdict"] = entry.audit and entry.audit.verdict
        elif isinstance(entry, Purged):
            for state in states.values():
                state["state"] = "done" if "rounds" in state else "pending"
    return [RequestState(**state) for state in states.values()]


def inexact(ledger: Sequence[Entry]) -> list[Requested]:
    """The requests that were served only approximately. Any exact one completes them."""
    requests = as_last_recorded(ledger)
    found: list[Requested] = []
    for entry in ledger:
        if isinstance(entry, Served):
            found += [requests[key] for key in entry.requests]
            found = [] if entry.guarantee == "exact" else found
    return found


def residue(ledger: Sequence[Entry]) -> list[str]:
    """Who has left only approximately."""
    return [name for request in inexact(ledger) for name in request.leavers]


def served_marks(ledger: Sequence[Entry]) -> dict[str, str]:
    """For each client, its last erasure that the current model answers."""
    requests = as_last_recorded(ledger)
    marks: list[tuple[str, str]] = []
    for entry in ledger:
        if isinstance(entry, Trained):
            marks += [(name, own.mark) for name, own in entry.sources.items()]
        elif isinstance(entry, Served):
            marks += [(name, entry.sources[name].mark) for name in entry.joiners]
            marks += [
                (own.client, own.mark) for key in entry.requests for own in requests[key].erasures
            ]
    return dict(sorted(marks))


def open_leaks(ledger: Sequence[Entry]) -> list[Served]:
    """The models in which an audit has found a leak, and from which the current one descends."""
    leaks: list[Served] = []
    for entry in ledger:
        if isinstance(entry, Served):
            leaks = [] if entry.guarantee == "exact" else leaks
            leaks += [entry] if entry.audit and entry.audit.verdict == "leak found" else []
    return leaks


def bound_keys(ledger: Sequence[Entry]) -> dict[str, str]:
    """Each key that is bound to a name now, the leavers' too."""
    return {n: key for entry in ledger if isinstance(entry, Bound) for n, key in entry.keys.items()}


def copies(ledger: Sequence[Entry]) -> dict[str, str]:
    """The hash of the model that each member's present machine has confirmed last."""
    held: dict[str, str] = {}
    for entry in ledger:
        if isinstance(entry, Delivered):
            held |= dict.fromkeys(entry.confirmed, entry.sha256)
        elif isinstance(entry, Bound):
            held = {name: sha256 for name, sha256 in held.items() if name not in entry.keys}
    return held
