"""What has happened to a store, as a chain of entries."""

import hashlib
import json
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from fedunlearn.audit.figures import Audit
from fedunlearn.records import Record
from fedunlearn.tables.columns import Columns
from fedunlearn.vocabulary import Erasure, Guarantee, Kind, Provenance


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
