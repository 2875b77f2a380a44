"""The one file that says what a store holds. To replace it is to commit."""

import json
from pathlib import Path
from typing import Any, Self

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.files import written_whole
from fedunlearn.records import Record
from fedunlearn.store.ledger import Entry, NewModel, Requested, unserved
from fedunlearn.tables.columns import Columns

FORMAT = 1
MANIFEST = "store.json"


class StoredFile(Record):
    """`path` is within the store; `sha256` is of the file's bytes."""

    path: str
    sha256: str


class Manifest(Record):
    """`model` is None until training has finished. `head` is the hash of the last entry."""

    format: int
    federation: str
    columns: Columns
    settings: dict[str, Any]
    model: StoredFile | None = None
    history: StoredFile | None = None
    ledger: list[Entry] = []
    head: str = ""

    @property
    def latest(self) -> NewModel | None:
        """The entry that describes the current model."""
        return next((e for e in reversed(self.ledger) if isinstance(e, NewModel)), None)

    @property
    def clients(self) -> list[str]:
        return self.latest.clients if self.latest else []

    @property
    def for_requests(self) -> "Requested | Manifest":
        """Whose federation, columns and settings a request starts from."""
        return waiting[-1] if (waiting := unserved(self.ledger)) else self

    def adding(self, entry: Entry, **changes: Any) -> Self:
        linked = type(entry).model_validate(entry.model_dump() | {"previous": self.head})
        changes |= {"ledger": [*self.ledger, linked], "head": linked.digest()}
        return self.model_copy(update=changes)


def read_manifest(store: Path) -> Manifest:
    path = store / MANIFEST
    if not path.is_file():
        raise InputError(f"{store} is not a store: it has no {MANIFEST}. `train` makes one.")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise InputError(
                f"{store} has format {content['format']}, but this fedunlearn reads format "
                f"{FORMAT}. Upgrade fedunlearn."
            )
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise FedunlearnError(f"{path} is damaged. Restore the store from a copy.") from None


def write_manifest(store: Path, manifest: Manifest) -> None:
    with written_whole(store / MANIFEST) as partial:
        content = manifest.model_dump(mode="json", exclude_unset=True)
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
