"""A client's own record: pseudonyms of all that it has held, and the requests filed with it.

Each request has a mark, its number and a keyed hash of it and all before it. So one mark, which
is all that a server keeps, says which requests hold, and shows a book that has lost any.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from filelock import FileLock

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.files import PRIVATE, remove, write_bytes, written_whole
from fedunlearn.tables.exclusions import Exclusions, Pseudonyms
from fedunlearn.vocabulary import Erasure, PartKind

FOLDER, KEY, HELD = "erasures", "key", "held.npy"
_FILINGS = "[0-9]*.*.npy"


@dataclass(frozen=True, eq=False)
class Filing:
    mark: str
    kind: PartKind
    items: Pseudonyms

    def told_by(self, client: str) -> Erasure:
        return Erasure(client=client, kind=self.kind, count=len(self.items), mark=self.mark)


class Book:
    """Without a `state` folder it is empty. A request is only in memory until `save`."""

    def __init__(self, client: str, state: Path | None) -> None:
        self.client, self._folder = client, (state or Path()) / FOLDER
        key, self.filings = self._read() if state else (b"", [])
        self.key, self._saved = key or secrets.token_bytes(32), len(self.filings)

    @property
    def last_mark(self) -> str:
        return self.filings[-1].mark if self.filings else ""

    def until(self, mark: str) -> list[Filing]:
        marks = ["", *(filing.mark for filing in self.filings)]
        if mark not in marks:
            raise InputError(
                f"{self.client}: its record of what was erased is lost or damaged, so erased data "
                f"could come back. Restore the folder '{FOLDER}' in its state folder from its old "
                "machine or a copy. Failing that, forget the whole client. With those rows "
                "deleted, it can join under another name."
            )
        return self.filings[: marks.index(mark)]

    def after(self, mark: str) -> list[Filing]:
        return self.filings[len(self.until(mark)) :]

    def exclusions(self, mark: str) -> Exclusions:
        filings = self.until(mark)
        erased: dict[str, Pseudonyms] = {
            kind: np.concatenate([filing.items for filing in filings if filing.kind == kind])
            for kind in {filing.kind for filing in filings}
        }
        return Exclusions(self.key, erased)

    def erased_nodes(self, mark: str) -> Pseudonyms:
        return self.exclusions(mark).erased.get("nodes", np.zeros(0, np.uint64))

    def held(self) -> Pseudonyms:
        path = self._folder / HELD
        with self._refusing_damage():
            return _load(path) if path.exists() else np.zeros(0, np.uint64)

    def add(self, kind: PartKind, items: Pseudonyms) -> Filing:
        """The same request again is the one that is there."""
        items = np.unique(items)
        for filing in self.filings:
            if filing.kind == kind and np.array_equal(filing.items, items):
                return filing
        self.filings.append(_next_filing(self.key, self.filings, kind, items))
        return self.filings[-1]

    def remember(self, held: Pseudonyms, instead_of: Pseudonyms) -> None:
        with self._writing():
            _save(self._folder / HELD, np.union1d(np.setdiff1d(self.held(), instead_of), held))

    def save(self) -> None:
        with self._writing():
            if len(self._read()[1]) != self._saved:
                raise self._overtaken()
            for filing in self.filings[self._saved :]:
                _save(self._folder / f"{filing.mark}.{filing.kind}.npy", filing.items)
                self._saved += 1

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):
            if not (path := self._folder / KEY).exists():
                write_bytes(path, self.key, PRIVATE)
            if path.read_bytes() != self.key:
                raise self._overtaken()
            yield

    def _read(self) -> tuple[bytes, list[Filing]]:
        if not self._folder.is_dir():
            return b"", []
        filings: list[Filing] = []
        with self._refusing_damage():
            paths = sorted(self._folder.glob(_FILINGS))
            key = (
                (self._folder / KEY).read_bytes() if paths or (self._folder / KEY).exists() else b""
            )
            for path in paths:
                mark, kind, _ = path.name.split(".")
                filings.append(_next_filing(key, filings, cast(PartKind, kind), _load(path)))
                if filings[-1].mark != mark:
                    raise ValueError(mark)
        return key, filings

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, EOFError):
            raise InputError(
                f"{self.client}: the folder '{FOLDER}' in its state folder is damaged, so erased "
                "data could come back. Restore it from a copy, or forget the whole client."
            ) from None

    def _overtaken(self) -> FedunlearnError:
        return FedunlearnError(f"{self.client}: another command has written meanwhile. Try again.")


def reduce_to_erasures(state: Path) -> bool:
    """Delete all of a state folder but its requests and their key. Say if it has any."""
    folder = state / FOLDER
    if not (filings := set(folder.glob(_FILINGS))):
        return False
    for path in {*state.iterdir(), *folder.iterdir()} - {folder, folder / KEY, *filings}:
        remove(path)
    return True


def _next_filing(key: bytes, earlier: list[Filing], kind: PartKind, items: Pseudonyms) -> Filing:
    content = f"{earlier[-1].mark if earlier else ''} {kind} ".encode() + items.tobytes()
    digest = hashlib.blake2b(content, digest_size=8, key=key).hexdigest()
    return Filing(f"{len(earlier) + 1:06}-{digest}", kind, items)


def _load(path: Path) -> Pseudonyms:
    items: Pseudonyms = np.load(path, allow_pickle=False)
    return items


def _save(path: Path, items: Pseudonyms) -> None:
    with written_whole(path) as partial, partial.open("wb") as file:
        np.save(file, items, allow_pickle=False)
