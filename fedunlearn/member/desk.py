"""Where a member's operator files requests. It needs no server, and sends nothing."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fedunlearn.erasure.book import Book
from fedunlearn.erasure.contents import are_familiar
from fedunlearn.errors import InputError
from fedunlearn.member.copy import Copy
from fedunlearn.member.source import Source
from fedunlearn.records import Record
from fedunlearn.store.plan import OTHER_COPIES
from fedunlearn.vocabulary import Erasure, PartKind

HERE = "this member"


class Filed(Record):
    """A request as the member's book has it or, unless it is `saved`, would have it."""

    erasure: Erasure
    saved: bool
    served: bool
    notes: list[str]

    def __str__(self) -> str:
        if self.served:
            return f"This very request, for {self.erasure}, has been served already."
        lines = [
            f"{'Filed' if self.saved else 'To be filed'}: erase {self.erasure}.",
            "The model still holds that data until the server's operator runs `forget --resume`. "
            "The server learns only the kind and the number.",
        ]
        return "\n".join([*lines, OTHER_COPIES, *self.notes])


@dataclass(frozen=True)
class Desk:
    state: Path

    def waiting(self) -> list[Erasure]:
        return self._filed_since(Copy.read(self.state))

    def copy_with_warnings(self) -> Copy:
        copy = Copy.read(self.state)
        late = [
            f"The model still holds {own}, filed for erasure." for own in self._filed_since(copy)
        ]
        return replace(copy, warnings=copy.warnings + late)

    def file(self, data: Path, kind: PartKind, path: Path, *, dry_run: bool) -> Filed:
        copy = Copy.read(self.state)
        source = Source(data, HERE, copy.columns, self.state)
        source.book.until(copy.mark)  # a book that was lost must not be begun anew
        mark = source.book.last_mark
        if not (tables := source.tables(mark)).nodes:
            raise InputError(
                f"--data {data} has no table of nodes that can be read. Name this member's folder."
            )
        draft = source.draft(kind, path)
        # Another member's tables would vouch for ids that this one has never held.
        familiar = are_familiar(tables, source.book)
        if not (familiar or np.isin(draft.ids, source.book.held()).all()):
            raise InputError(
                f"most ids in {data} are new to this member, and so are some in {path}. Give "
                "--data its own tables; if these are, delete those rows, which no model has seen."
            )
        if not dry_run:
            if familiar:
                source.remember(mark)
            source.book.save()
        erasure, served = draft.filing.told_by(HERE), draft.filing.mark <= copy.mark
        return Filed(erasure=erasure, saved=not dry_run, served=served, notes=draft.notes)

    def _filed_since(self, copy: Copy) -> list[Erasure]:
        filings = Book(HERE, self.state).filings
        return [filing.told_by(HERE) for filing in filings if filing.mark > copy.mark]
