"""The one file that says what a store holds. To replace it is to commit."""

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.files import write_text
from fedunlearn.quality.figures import Quality
from fedunlearn.records import Record
from fedunlearn.store.ledger import Bound, Entry, NewModel, Requested, Updating
from fedunlearn.store.standing import bound_keys, copies, residue, served_marks, unserved
from fedunlearn.tables.columns import Columns
from fedunlearn.vocabulary import Erasure, Marks, Provenance

# Each format only adds to the one before, so an older store opens as it is.
FORMAT = 4
MANIFEST, MODELS, CHECKPOINTS = "store.json", "models", "checkpoints"
CLIENTS, LEAVERS = "clients", "leavers"
# What a member's `state` folder has in place of all these.
COPY = "model.safetensors"


class StoredFile(Record):
    """`path` is within the store; `sha256` is of the file's bytes."""

    path: str
    sha256: str


class Manifest(Record):
    """`model` is None until training has finished. `head` is the hash of the last entry.

    `federation` is the clients' folder, or "" if they are reached through `superlink`.
    """

    format: int
    federation: str
    superlink: str = ""
    columns: Columns
    settings: dict[str, Any]
    model: StoredFile | None = None
    history: StoredFile | None = None
    quality: Quality | None = None
    ledger: list[Entry] = []
    head: str = ""

    @property
    def models(self) -> list[NewModel]:
        return [entry for entry in self.ledger if isinstance(entry, NewModel)]

    @property
    def latest(self) -> NewModel | None:
        """The entry that describes the current model."""
        return next(reversed(self.models), None)

    @property
    def clients(self) -> list[str]:
        return self.latest.clients if self.latest else []

    @property
    def absent(self) -> list[str]:
        return self.latest.absent if self.latest else []

    @property
    def members(self) -> list[str]:
        return sorted([*self.clients, *self.absent])

    @property
    def forgettable(self) -> list[str]:
        """The members; those who have left only approximately; any in an update's saved rounds."""
        joiners = [name for entry in self.unfinished_updates for name in entry.joiners]
        return list(dict.fromkeys([*self.members, *residue(self.ledger), *joiners]))

    @property
    def unconfirmed(self) -> list[str]:
        """The members of a deployment that may hold another model than the current one."""
        held, current = copies(self.ledger), self.latest and self.latest.sha256
        return [] if self.federation else [n for n in self.members if held.get(n) != current]

    @property
    def unfinished_updates(self) -> list[Updating]:
        since = takewhile(lambda entry: not isinstance(entry, NewModel), reversed(self.ledger))
        return [entry for entry in since if isinstance(entry, Updating)]

    @property
    def work_waits(self) -> bool:
        return bool(self.model is None or unserved(self.ledger) or self.unfinished_updates)

    @property
    def for_requests(self) -> "Requested | Manifest":
        """Whose federation, columns and settings a request starts from."""
        return waiting[-1] if (waiting := unserved(self.ledger)) else self

    def marks(self, erasing: Sequence[Erasure] = ()) -> dict[str, Marks]:
        """How far each client's erasures hold in the current model, and with `erasing`."""
        served = dict.fromkeys(self.forgettable, "") | served_marks(self.ledger)
        return {
            name: Marks(mark, max([mark, *(own.mark for own in erasing if own.client == name)]))
            for name, mark in served.items()
        }

    def served(self, erasures: Sequence[Erasure]) -> list[Erasure]:
        """Those of them that the current model answers."""
        marks = self.marks()
        return [own for own in erasures if own.mark <= marks[own.client].now]

    @property
    def id_columns(self) -> dict[str, str]:
        """For each client, the key of the column of ids when it last took part."""
        return {
            n: (own.columns or self.columns).keyed().id for own in self.models for n in own.clients
        }

    def changed(self, sources: Mapping[str, Provenance]) -> list[str]:
        """Those whose tables are not the ones that were last read for a model."""
        then = {name: own for entry in self.models for name, own in entry.sources.items()}
        return [name for name, now in sources.items() if then.get(name, now).tables != now.tables]

    def adding(self, entry: Entry, **changes: Any) -> Self:
        linked = type(entry).model_validate(entry.model_dump() | {"previous": self.head})
        changes |= {"ledger": [*self.ledger, linked], "head": linked.digest()}
        return self.model_copy(update=changes)

    def binding(self, keys: Mapping[str, str]) -> Self:
        """Record those of the keys that are new."""
        known = bound_keys(self.ledger)
        new = {name: key for name, key in keys.items() if known.get(name) != key}
        return self.adding(Bound(keys=new)) if new else self


def read_manifest(store: Path) -> Manifest:
    path = store / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{store} is not a store: it has no {MANIFEST}. `train` makes one, and at its end "
            "gives each member's state folder a model."
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(
                f"{store} has format {content['format']}, but this fedunlearn reads up to "
                f"{FORMAT}. Upgrade fedunlearn."
            )
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise FedunlearnError(f"{path} is damaged. Restore the store from a copy.") from None


def read_trained(store: Path) -> Manifest:
    manifest = read_manifest(store)
    if not (manifest.model or manifest.latest):
        raise InputError(f"{store} has no model yet. Finish it with `train --resume`.")
    return manifest


def write_manifest(store: Path, manifest: Manifest) -> None:
    content = manifest.model_dump(mode="json", exclude_unset=True) | {"format": FORMAT}
    write_text(store / MANIFEST, json.dumps(content, indent=2) + "\n")
