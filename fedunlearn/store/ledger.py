"""What has happened to a store, as a chain of entries."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from fedunlearn.audit.figures import Audit, Verdict
from fedunlearn.records import Record
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.findings import counted

Guarantee = Literal["exact", "approximate"]
PartKind = Literal["nodes", "edges", "features"]
Kind = Literal["client", PartKind]


class Link(Record):
    """`previous` is the hash of the entry before."""

    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    previous: str = ""

    def content(self) -> dict[str, Any]:
        return self.model_dump(exclude={"time", "previous"})

    def digest(self) -> str:
        # Only what the file holds, so that a field added later leaves old hashes as they are.
        content = json.dumps(self.model_dump(mode="json", exclude_unset=True), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()


class Tested(Record):
    """One client's test nodes."""

    nodes: int
    correct: int


class Provenance(Record):
    """Fingerprints of a client's tables, and of its CPU and library versions.

    `mark` is that of the last of its erasures that held.
    """

    tables: str
    platform: str
    mark: str = ""


class Erasure(Record):
    """All that a server knows of a request that a client has filed. Later marks sort later."""

    client: str
    kind: PartKind
    count: PositiveInt
    mark: str = Field(pattern=r"^\d{6}-[0-9a-f]{16}$")

    def __str__(self) -> str:
        return f"{counted(self.count, self.kind.removesuffix('s'))} at {self.client}"


class Marks(NamedTuple):
    """Up to which of a client's erasures its tables are read, before a request and after."""

    before: str = ""
    now: str = ""


class NewModel(Link):
    """`accuracy` is on the test nodes of `clients`, if they have any.

    `absent` are the members that it was made without, by the operator's choice. Figures by
    class would outlive an erased class or label here, so the ledger has only their hash.
    """

    clients: list[str]
    absent: list[str] = []
    sha256: str
    accuracy: float | None
    tested: dict[str, Tested] = {}
    quality_sha256: str | None = None
    rounds: int
    seconds: float
    settings: dict[str, Any]
    columns: Columns | None = None
    versions: dict[str, str]
    sources: dict[str, Provenance] = {}


class Trained(NewModel):
    event: Literal["trained"] = "trained"


class Requested(Link):
    """Written before work starts. A later entry with the same `id` changes how it is served."""

    event: Literal["requested"] = "requested"
    id: int
    kind: Kind = "client"
    leavers: list[str]
    erasures: list[Erasure] = []
    method: str
    guarantee: Guarantee
    settings: dict[str, Any]
    audit: bool = False
    reference: str = ""
    received: date | None = None
    # These become the store's own only with the new model, so a mistake in them harms nothing.
    federation: str
    superlink: str = ""
    columns: Columns


class Updating(Link):
    """Written before an update starts, so that its rounds are kept if it is cut off."""

    event: Literal["updating"] = "updating"
    joiners: list[str]


class Served(NewModel):
    """An update serves whatever requests wait, and its settings become the store's."""

    event: Literal["served", "updated"] = "served"
    joiners: list[str] = []
    requests: list[int]
    method: str
    guarantee: Guarantee
    details: dict[str, Any]
    audit: Audit | None = None


class Purged(Link):
    """The old model, and all else that the requests served before it rule out, are deleted."""

    event: Literal["purged"] = "purged"


class Bound(Link):
    """The fingerprints of members' keys. "" is no key: without TLS, the name alone binds."""

    event: Literal["bound"] = "bound"
    keys: dict[str, str]


class Delivered(Link):
    """These members have confirmed that this model has replaced their copy."""

    event: Literal["delivered"] = "delivered"
    sha256: str
    confirmed: list[str]


class Replayed(Link):
    """`verify` has served these requests again. `same` says if it got the same model."""

    event: Literal["replayed"] = "replayed"
    requests: list[int]
    same: bool


Entry = Annotated[
    Trained | Requested | Updating | Served | Purged | Bound | Delivered | Replayed,
    Field(discriminator="event"),
]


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


def subject_of(leavers: Sequence[str], erasures: Sequence[Erasure]) -> str:
    """What is to be forgotten, in words."""
    return ", ".join([*leavers, *map(str, erasures)])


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
