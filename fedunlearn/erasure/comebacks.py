"""Erasures hold by id. An export that writes its ids in another way would undo them unseen."""

import numpy as np

from fedunlearn.erasure.book import Book
from fedunlearn.erasure.contents import count_absent
from fedunlearn.tables.exclusions import Pseudonyms, pseudonyms
from fedunlearn.tables.folder import Tables

MAX_DIGITS = 20
_RESPELT = (
    "but for zeros or letter case, this id is one that something was erased from, which would come "
    "back. A spreadsheet may have changed it: export the ids as text, as they were. If it is "
    "someone else, give it another id."
)
_ALL_NEW = (
    "this member has never held any of these ids, so what it has erased could come back under "
    "them. Is this its own export? If its ids have all changed, delete the erased rows, forget it, "
    "and add it under another name."
)


def refuse_comebacks(tables: Tables, book: Book, mark: str) -> None:
    """Add to the findings of `tables`, which are without what is erased up to `mark`."""
    if not ((nodes := tables.nodes) and (filings := book.until(mark))):
        return
    held, ids = book.held(), pseudonyms(book.key, "id", nodes.ids)
    erased = book.exclusions(mark).erased.get("nodes", ids[:0])
    as_before = _as_before(nodes.ids, ids, np.union1d(held, erased), book.key)
    if (respelt := as_before != ids).any() and any(
        count_absent(own.kind, own.items, tables, book.key, as_before) < len(own.items)
        for own in filings
    ):
        gone = np.isin(as_before, erased)
        rows = np.flatnonzero(gone if gone.any() else respelt)
        nodes.table.refuse(nodes.columns.id, rows, _RESPELT)
    elif len(held) and not np.isin(as_before, held).any():
        tables.findings.refuse(nodes.table.file, _ALL_NEW)


def _as_before(written: list[str], ids: Pseudonyms, known: Pseudonyms, key: bytes) -> Pseudonyms:
    """Put, in place of each new id, a known one that is missing and spelt much like it."""
    missing, as_before = set(np.setdiff1d(known, ids).tolist()), ids.copy()
    for row in np.flatnonzero(~np.isin(ids, known)) if missing else ():
        if alike := missing.intersection(pseudonyms(key, "id", _spellings(written[row])).tolist()):
            as_before[row] = min(alike)
    return as_before


def _spellings(node: str) -> set[str]:
    if not (digits := node.removesuffix(".0")).isdecimal():
        return {node.upper(), node.lower(), node.capitalize()}
    padded = {digits.lstrip("0").zfill(length) for length in range(1, MAX_DIGITS + 1)}
    return padded | {f"{digits}.0"}
