"""One state of a client's folder, so that a new export cannot slip into a running task."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fedunlearn.erasure.book import Book
from fedunlearn.erasure.contents import names_in
from fedunlearn.erasure.request_file import Draft, draft_request
from fedunlearn.erasure.respelling import old_spellings, refuse_comebacks
from fedunlearn.errors import InputError
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.folder import Tables, is_table, read_folder
from fedunlearn.vocabulary import PartKind


@dataclass(frozen=True, eq=False)
class Source:
    """`state` is the client's own folder, with its book of erasures; `check` needs none."""

    folder: Path
    client: str
    columns: Columns
    state: Path | None
    _tables: dict[str, Tables] = field(default_factory=dict, init=False)

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.folder)

    @cached_property
    def book(self) -> Book:
        return Book(self.client, self.state)

    def tables(self, mark: str) -> Tables:
        """Without what the requests up to `mark` have erased."""
        if mark not in self._tables:
            before, excluded = self.fingerprint, self.book.exclusions(mark)
            tables = read_folder(self.folder, self.client, self.columns, excluded)
            if _fingerprint(self.folder) != before:
                raise self._changed()
            refuse_comebacks(tables, self.book, mark)
            self._tables[mark] = tables
        return self._tables[mark]

    @property
    def size(self) -> int:
        """Of the tables that it holds, in bytes."""
        return sum(tables.size for tables in self._tables.values())

    def release(self) -> None:
        """The fingerprint stays, so they can only be read again as they were."""
        self._tables.clear()

    def remember(self, mark: str) -> None:
        """Keep pseudonyms of the ids and features, so that a later request may name them."""
        if (tables := self.tables(mark)).findings.problems:  # or a respelt id would pass later
            return
        if not np.isin(names := names_in(tables, self.book.key), self.book.held()).all():
            self.book.remember(names, old_spellings(tables, self.book, mark))

    def draft(self, kind: PartKind, path: Path) -> Draft:
        """Enter the request in this file into the book, which is not saved yet."""
        tables = self.tables(self.book.last_mark)
        return draft_request(self.book, tables, self.columns.id, kind, path)

    def require_unchanged(self, fingerprint: str) -> None:
        if self.fingerprint != fingerprint:
            raise self._changed()

    def _changed(self) -> InputError:
        return InputError(
            f"{self.client}: its tables have changed since this command began. Run it again once "
            "they are complete."
        )


def _fingerprint(folder: Path) -> str:
    """Of the tables' bytes. What cannot be read is for `read_folder` to explain."""
    digest = hashlib.sha256()
    for path in sorted(filter(is_table, folder.glob("*"))):
        with suppress(OSError), path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
