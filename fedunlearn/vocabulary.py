"""The terms in which the server, the clients and the store all speak of a request."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field, PositiveInt

from fedunlearn.records import Record

Guarantee = Literal["exact", "approximate"]
PartKind = Literal["nodes", "edges", "features"]
Kind = Literal["client", PartKind]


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


def subject_of(leavers: Sequence[str], erasures: Sequence[Erasure]) -> str:
    """What is to be forgotten, in words."""
    return ", ".join([*leavers, *map(str, erasures)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
