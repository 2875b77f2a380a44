"""What `status` shows."""

import shlex
from pathlib import Path

from tabulate import tabulate

from fedunlearn.quality.figures import Quality
from fedunlearn.records import Record
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import OTHER_COPIES
from fedunlearn.store.standing import (
    RequestState,
    as_last_recorded,
    inexact,
    open_leaks,
    request_states,
    residue,
)


class CurrentModel(Record):
    """`sha256` covers the weights and the schema."""

    path: str
    sha256: str


class Status(Record):
    """`model` is None until training has finished.

    Attributes:
        clients: those in the current model.
        accuracy: on their test nodes, if they have any.
        quality: on the same nodes, class by class.
        residue: those who have left only approximately.
        inexact: the ids of all requests, of any kind, that are served only approximately.
        absent: the members that it was made without.
        remedy: the command that finishes the job, if an audit has found a leak that is open.
        updating: whether an update has begun, and not finished.
        head: the hash of the ledger's last entry.
        unconfirmed: those that have not confirmed that it has replaced their copy.
    """

    format: int
    federation: str
    superlink: str
    clients: list[str]
    absent: list[str]
    unconfirmed: list[str]
    model: CurrentModel | None
    accuracy: float | None
    quality: Quality | None
    requests: list[RequestState]
    residue: list[str]
    inexact: list[int]
    remedy: str | None
    updating: bool
    head: str

    @classmethod
    def of(cls, store: Path, manifest: Manifest) -> "Status":
        file, latest = manifest.model, manifest.latest
        model = None
        if file and latest:
            model = CurrentModel(path=str(store / file.path), sha256=latest.sha256)
        return cls(
            format=manifest.format,
            federation=manifest.federation,
            superlink=manifest.superlink,
            clients=manifest.clients,
            absent=manifest.absent,
            unconfirmed=manifest.unconfirmed,
            model=model,
            accuracy=latest.accuracy if latest else None,
            quality=manifest.quality,
            requests=request_states(manifest.ledger),
            residue=residue(manifest.ledger),
            inexact=[request.id for request in inexact(manifest.ledger)],
            remedy=_remedy(store, manifest),
            updating=bool(manifest.unfinished_updates),
            head=manifest.head,
        )

    @property
    def warnings(self) -> list[str]:
        """What anyone who uses the model should know."""
        warnings = [
            f"Request {request.id} is pending: the store still holds what it learnt from "
            f"{request.subject}. Finish it with `forget --resume`."
            for request in self.requests
            if request.state == "pending"
        ]
        if self.remedy:
            warnings.append(f"The audit has found a leak. Finish the job exactly: {self.remedy}")
        elif self.inexact:
            what = ", ".join(own.subject for own in self.requests if own.id in self.inexact)
            how = f"--client {self.residue[-1]}" if self.residue else f"--again {self.inexact[-1]}"
            warnings.append(
                f"Forgetting {what} was approximate, so some of the data may be left in the "
                f"model. `forget {how}` takes it out exactly."
            )
        if self.updating:
            warnings.append("An update has not finished. If it is not running, repeat its command.")
        if self.absent:
            warnings.append(f"The model was made without {', '.join(self.absent)}, by choice.")
        if self.unconfirmed:
            warnings.append(
                f"Not confirmed: {', '.join(self.unconfirmed)} may hold another model, or none. "
                "`forget --resume` sends the current one."
            )
        return warnings

    def __str__(self) -> str:
        if self.model is None:
            return "Training has not finished. If it is not running, go on with `train --resume`."
        accuracy = (
            "no test nodes" if self.accuracy is None else f"{self.accuracy:.3f} on test nodes"
        )
        facts = {
            "clients": ", ".join(self.clients),
            "accuracy": accuracy,
            "model": self.model.path,
            "sha256": self.model.sha256,
        }
        if not self.federation:
            holders = {*self.clients, *self.absent} - set(self.unconfirmed)
            facts["confirmed by"] = ", ".join(sorted(holders)) or "nobody"
        audited = any(request.verdict for request in self.requests)
        requests = [
            {"request": request.id, "forget": request.subject}
            | request.model_dump(include={"state", "method", "guarantee", "rounds", "seconds"})
            | ({"verdict": request.verdict} if audited else {})
            for request in self.requests
        ]
        parts = [
            tabulate(facts.items(), tablefmt="plain", disable_numparse=True),
            str(self.quality or ""),
            tabulate(requests, headers="keys", disable_numparse=True, missingval="-"),
            OTHER_COPIES * any(request.erasures for request in self.requests),
            "\n".join(self.warnings),
        ]
        return "\n\n".join(filter(None, parts))


def _remedy(store: Path, manifest: Manifest) -> str | None:
    leaks, requests = open_leaks(manifest.ledger), as_last_recorded(manifest.ledger)
    words = ["fedunlearn", "forget", str(store)]
    leaking = [requests[key] for leak in leaks for key in leak.requests]
    for name in (leavers := [name for request in leaking for name in request.leavers]):
        words += [f"--client={name}"] if name.startswith("-") else ["--client", name]
    if leaking and not leavers:
        words += ["--again", str(leaking[-1].id)]
    if any(leak.guarantee == "exact" for leak in leaks):  # such a client needs a method named
        words += ["--method", "retrain"]
    return shlex.join([*words, "--yes"]) if leaks else None
