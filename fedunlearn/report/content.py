"""What a store's report says. It is `report.json`, and the page shows nothing else."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from itertools import pairwise
from pathlib import Path

from fedunlearn.audit.figures import Examination
from fedunlearn.options import choose
from fedunlearn.quality.figures import Quality
from fedunlearn.records import Record
from fedunlearn.store import ledger
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.reader import read_model
from fedunlearn.store.standing import RequestState, as_last_recorded
from fedunlearn.store.status import Status


class Effect(Record):
    """A remaining client's accuracy on its test nodes, where it has any and that is recorded."""

    client: str
    test_nodes: int | None
    before: float | None
    after: float | None


class RequestReport(RequestState):
    """The fields from `served` on are empty until there is a new model.

    Attributes:
        served, purged, replayed: when the model was made, the old one deleted, and `verify` got
            the same again. `replay_failed` says that its last try got another.
        later_replayed: when `verify` got a later exact model again, which lacks this data too.
        confirmed, unconfirmed: in a deployment, the members whose copies are known to be
            replaced, and the others.
        completed, completed_by: when an exact model was next made, and for which request.
        by_update: whether an update served it, on new tables and with any new members.
        rejoined: those of its leavers that an update has since admitted again.
    """

    reference: str
    received: date | None
    served: str | None = None
    purged: str | None = None
    replayed: str | None = None
    replay_failed: bool = False
    later_replayed: str | None = None
    model_sha256: str | None = None
    absent: list[str] = []
    confirmed: list[str] = []
    unconfirmed: list[str] = []
    completed: str | None = None
    completed_by: int | None = None
    by_update: bool = False
    rejoined: list[str] = []
    accuracy: list[Effect] = []
    explanation: str | None = None
    tests: list[Examination] = []


class Update(Record):
    time: str
    joiners: list[str]
    requests: list[int]
    accuracy: float | None


class Report(Record):
    """`head` is the hash of the ledger's last entry. `replay_failed` is of the last replay.

    The rest is as in `Status`.
    """

    created: str
    head: str
    entries: int
    model_sha256: str
    clients: list[str]
    classes: list[str]
    residue: list[str]
    inexact: list[int]
    remedy: str | None
    quality: Quality | None
    updates: list[Update]
    requests: list[RequestReport]
    left_out: int
    replay_failed: bool

    @classmethod
    def of(cls, store: Path, only: Collection[int] = ()) -> "Report":
        """Of all requests, or `only` of those with these ids. The others are `left_out`."""
        manifest, model = read_model(store)
        status = Status.of(store, manifest)
        for key in only:
            choose("request", str(key), [str(own.id) for own in status.requests])
        replays = [entry for entry in manifest.ledger if isinstance(entry, ledger.Replayed)]
        shown = [own for own in status.requests if own.id in only or not only]
        return cls(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            head=manifest.head,
            entries=len(manifest.ledger),
            model_sha256=model.sha256,
            clients=manifest.clients,
            classes=list(model.schema.classes),
            residue=status.residue,
            inexact=status.inexact,
            remedy=status.remedy,
            quality=manifest.quality,
            updates=[
                Update(**entry.model_dump(include=set(Update.model_fields)))
                for entry in manifest.ledger
                if entry.event == "updated"
            ],
            requests=[_request(manifest, state) for state in shown],
            left_out=len(status.requests) - len(shown),
            replay_failed=bool(replays) and not replays[-1].same,
        )


def _request(manifest: Manifest, state: RequestState) -> RequestReport:
    entries = manifest.ledger
    asked = as_last_recorded(entries)[state.id]
    report = RequestReport(**dict(state), reference=asked.reference, received=asked.received)
    models = [(at, entry) for at, entry in enumerate(entries) if isinstance(entry, ledger.NewModel)]
    for (_, previous), (at, served) in pairwise(models):
        if isinstance(served, ledger.Served) and state.id in served.requests:
            joined = {n for e in entries[at:] if isinstance(e, ledger.Served) for n in e.joiners}
            rejoined = {"rejoined": sorted(joined.intersection(state.leavers))}
            return report.model_copy(update=_service(manifest, at, previous, served) | rejoined)
    return report


def _service(
    manifest: Manifest, at: int, previous: ledger.NewModel, served: ledger.Served
) -> dict[str, object]:
    later = manifest.ledger[at + 1 :]
    exact = [e for e in later if isinstance(e, ledger.Served) and e.guarantee == "exact"]
    all_replays = [e for e in later if isinstance(e, ledger.Replayed)]
    replays = [e for e in all_replays if e.requests == served.requests]
    others = [e for e in all_replays if e not in replays]
    # A later model replaces an old copy just as well.
    clean = {served.sha256, *(e.sha256 for e in later if isinstance(e, ledger.Served))}
    receipts = [e for e in manifest.ledger[at - 1 :] if isinstance(e, ledger.Delivered)]
    confirmed = {name for e in receipts if e.sha256 in clean for name in e.confirmed}
    deployed = any(isinstance(e, ledger.Delivered) for e in manifest.ledger[:at])
    return {
        "served": served.time,
        "purged": next((e.time for e in later if isinstance(e, ledger.Purged)), None),
        "replayed": replays[-1].time if replays and replays[-1].same else None,
        "replay_failed": bool(replays) and not replays[-1].same,
        "later_replayed": others[-1].time if others and others[-1].same else None,
        "model_sha256": served.sha256,
        "absent": served.absent,
        "confirmed": sorted(confirmed),
        "unconfirmed": sorted({*served.clients, *served.absent} - confirmed) if deployed else [],
        "completed": exact[0].time if exact else None,
        "completed_by": next(iter(exact[0].requests), None) if exact else None,
        "by_update": served.event == "updated",
        "accuracy": [
            Effect(
                client=name,
                test_nodes=served.tested[name].nodes if name in served.tested else None,
                before=_accuracy(previous, name),
                after=_accuracy(served, name),
            )
            for name in served.clients
        ],
        "explanation": served.audit and served.audit.meaning,
        "tests": served.audit.tests if served.audit else [],
    }


def _accuracy(model: ledger.NewModel, client: str) -> float | None:
    tested = model.tested.get(client)
    return tested.correct / tested.nodes if tested and tested.nodes else None
