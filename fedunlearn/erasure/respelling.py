"""Erasures hold by id. An export that writes its ids in another way would undo them unseen."""

import numpy as np

from fedunlearn.erasure.book import Book
from fedunlearn.tables.exclusions import Pseudonyms, pseudonyms
from fedunlearn.tables.folder import Tables

MAX_DIGITS = 20
_RESPELT = (
    "this id was written with other zeros or letter case before, so what has been erased could "
    "come back. A spreadsheet may have changed it: export the ids as text, as they were. If it is "
    "someone else, give it another id."
)
_ALL_NEW = (
    "this member has never held any of these ids, so what it has erased could come back under "
    "them. Is this its own export? If its ids have all changed, delete the erased rows, forget it, "
    "and add it under another name."
)


def respelt(tables: Tables, book: Book, mark: str) -> dict[int, int]:
    """For each row with a new id, the pseudonym of a missing one that was spelt much like it."""
    known = np.union1d(book.held(), book.erased_nodes(mark))
    if not (tables.nodes and len(known)):
        return {}
    ids = pseudonyms(book.key, "id", written := tables.nodes.ids)
    missing, found = set(np.setdiff1d(known, ids).tolist()), {}
    for row in np.flatnonzero(~np.isin(ids, known)).tolist() if missing else ():
        spellings = pseudonyms(book.key, "id", _spellings(written[row]))
        if alike := missing.intersection(spellings.tolist()):
            found[row] = min(alike)
    return found


def old_spellings(tables: Tables, book: Book, mark: str) -> Pseudonyms:
    """A client stops knowing these, or a request could name one and leave the other in."""
    return np.array(list(respelt(tables, book, mark).values()), np.uint64)


def refuse_comebacks(tables: Tables, book: Book, mark: str) -> None:
    """Add to the findings of `tables`, which are without what is erased up to `mark`."""
    if not ((nodes := tables.nodes) and (filings := book.until(mark))):
        return
    before, erased = respelt(tables, book, mark), set(book.erased_nodes(mark).tolist())
    # The pseudonym of an edge or a value does not tell which nodes it is about.
    only_nodes = all(filing.kind == "nodes" for filing in filings)
    if rows := [row for row, old in before.items() if old in erased or not only_nodes]:
        nodes.table.refuse(nodes.columns.id, np.array(rows), _RESPELT)
    elif len(held := book.held()) and not (
        before or np.isin(pseudonyms(book.key, "id", nodes.ids), held).any()
    ):
        tables.findings.refuse(nodes.table.file, _ALL_NEW)


def _spellings(node: str) -> set[str]:
    if not (digits := node.removesuffix(".0")).isdecimal():
        return {node.upper(), node.lower(), node.capitalize()}
    padded = {digits.lstrip("0").zfill(length) for length in range(1, MAX_DIGITS + 1)}
    return padded | {f"{digits}.0"}
