"""Is a store as its own ledger says? No client is needed to tell."""

import re
from pathlib import Path
from typing import Literal

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.records import Record
from fedunlearn.store.ledger import NewModel, Served
from fedunlearn.store.manifest import CHECKPOINTS, CLIENTS, MODELS, Manifest, StoredFile
from fedunlearn.store.standing import request_states, unserved


class Replay(Record):
    """`differs` means that the same tables, settings and platform gave another model."""

    outcome: Literal["same", "differs", "cannot replay", "not replayed"]
    detail: str


class Verification(Record):
    """What `verify` found. `head` is the hash of the ledger's last entry."""

    problems: list[str]
    replay: Replay
    entries: int
    known_head: str | None
    head: str

    @property
    def passed(self) -> bool:
        return not self.problems and self.replay.outcome in ("same", "not replayed")

    def __str__(self) -> str:
        found = [f"altered: {problem}" for problem in self.problems] or [
            f"intact: the {self.entries} entries of the ledger form a chain, and the model has "
            "the hash that they record."
        ]
        label = {"same": "replayed", "differs": "altered"}.get(self.replay.outcome)
        replay = f"{label or self.replay.outcome}: {self.replay.detail}"
        if self.known_head and not self.problems:
            found.append("The hash that you gave is in that chain.")
        return "\n".join([*found, replay, f"last entry: {self.head}"])


def why_no_replay(manifest: Manifest) -> Replay | None:
    served = manifest.latest
    if waiting := unserved(manifest.ledger):
        detail = f"request {waiting[0].id} is pending. Finish it with `forget --resume`."
        return Replay(outcome="cannot replay", detail=detail)
    if not isinstance(served, Served):
        return Replay(outcome="not replayed", detail="there has been no request or update.")
    if served.guarantee != "exact":
        detail = "the latest request was approximate, and the model that it began with is deleted."
        return Replay(outcome="not replayed", detail=detail)
    return None


def alterations(store: Path, manifest: Manifest, known_head: str | None = None) -> list[str]:
    """`known_head` is the hash of an entry, as it was noted down elsewhere."""
    if known_head is not None and not re.fullmatch(r"\s*[0-9a-fA-F]{64}\s*", known_head):
        raise InputError(f"--head needs a whole hash of 64 digits, but got {known_head!r}")
    digests = [entry.digest() for entry in manifest.ledger]
    links = [*(entry.previous for entry in manifest.ledger), manifest.head]
    problems = [
        f"entry {number} of the ledger has been edited, or one after it removed."
        if number
        else "the ledger's first entry has been removed."
        for number, (digest, link) in enumerate(zip(["", *digests], links, strict=True))
        if digest != link
    ]
    if known_head and known_head.strip().lower() not in digests:
        problems.append(f"no entry of the ledger has the hash {known_head}.")
    return problems or _file_problems(store, manifest)  # a broken ledger says nothing of files


def _file_problems(store: Path, manifest: Manifest) -> list[str]:
    from fedunlearn.store.tensors import Model, read_checked  # torch takes seconds to import

    if not (manifest.model and manifest.latest):
        return ["the manifest and its ledger do not agree on whether there is a model."]
    files: list[StoredFile] = [file for file in (manifest.model, manifest.history) if file]
    try:
        model, *_ = [read_checked(store, file) for file in files]
        is_recorded = Model.from_bytes(model).sha256 == manifest.latest.sha256
    except FileNotFoundError as error:
        return [f"{error.filename} is missing."]
    except FedunlearnError as error:
        return [str(error)]
    problems = [] if is_recorded else ["the model is not the one that the ledger records."]
    if manifest.latest.quality_sha256 != (manifest.quality and manifest.quality.digest()):
        problems.append("the figures by class are not those that the ledger records.")
    trainings = [entry for entry in manifest.ledger if entry.event in ("trained", "updated")]
    settings = [entry.settings for entry in trainings if isinstance(entry, NewModel)][-1:]
    if settings != [manifest.settings] or manifest.latest.columns not in (None, manifest.columns):
        problems.append("the store's settings or columns are not those that the ledger records.")
    states = {request.state for request in request_states(manifest.ledger)}
    if "pending" not in states and not manifest.work_waits:
        patterns = ("**/*.safetensors*", f"{MODELS}/[!.]*", f"{CHECKPOINTS}/*", f"{CLIENTS}/[!.]*")
        others = {path for pattern in patterns for path in store.glob(pattern)}
        others -= {store / file.path for file in files}
        others -= {store / CLIENTS / name for name in manifest.members}
        problems += [f"{path} should not be in the store." for path in sorted(others)]
    return problems
