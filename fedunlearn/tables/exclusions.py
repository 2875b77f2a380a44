"""What has been erased from a client's tables, known only by keyed hashes.

It goes as soon as a table has its header, so no later step can tell that it was ever there.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fedunlearn.tables.cells import Cells, Column, Mask
from fedunlearn.tables.spelling import fold
from fedunlearn.tables.table import Table

Pseudonyms = NDArray[np.uint64]
Role = Literal["id", "column", "sparse"]


def pseudonyms(key: bytes, role: Role, texts: Iterable[str]) -> Pseudonyms:
    """An edge's is the sum of its ends', and a feature's the sum of its node's and its name's."""
    digests = (
        hashlib.blake2b(text.encode(), digest_size=8, key=key, person=role.encode()).digest()
        for text in texts
    )
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class Exclusions:
    """`erased` has the pseudonyms of `nodes`, `edges` and `features`, for those that have any."""

    key: bytes = b""
    erased: Mapping[str, Pseudonyms] = field(default_factory=dict)

    def from_nodes(self, table: Table, id_column: str) -> Table:
        """An erased feature's cell is left empty."""
        if not self.erased:
            return table
        ids = self._of(table[id_column])
        stays = np.flatnonzero(~self._has("nodes", ids))
        cells, ids = table.cells.take(stays), ids[stays]
        if "features" in self.erased:
            for at, name in enumerate(pseudonyms(self.key, "column", table.names)):
                cells = cells.emptied(at, self._has("features", ids + name))
        return replace(table, cells=cells)

    def from_edges(self, table: Table, ends: tuple[str, str]) -> Table:
        if not self.erased:
            return table
        source, target = (self._of(table[key]) for key in ends)
        lost_an_end = self._has("nodes", source) | self._has("nodes", target)
        return table.take(np.flatnonzero(~(lost_an_end | self._has("edges", source + target))))

    def from_sparse(self, table: Table, id_column: str) -> Table:
        if not self.erased:
            return table
        ids, names = self._of(table[id_column]), table["feature"]
        entries = ids + pseudonyms(self.key, "sparse", map(fold, names.values))[names.codes]
        gone = self._has("nodes", ids) | self._has("features", entries)
        return table.take(np.flatnonzero(~gone))

    def name_a_node(self, cells: Cells) -> Mask:
        """For each row, whether any of its cells is one of these nodes' ids."""
        named = np.zeros(len(cells), np.bool_)
        for at in range(len(cells.columns)) if "nodes" in self.erased else ():
            named |= self._has("nodes", self._of(cells.column(at)))
        return named

    def _of(self, ids: Column) -> Pseudonyms:
        return pseudonyms(self.key, "id", ids.values)[ids.codes]

    def _has(self, kind: str, items: Pseudonyms) -> NDArray[np.bool_]:
        return np.isin(items, self.erased.get(kind, items[:0]))


NOTHING = Exclusions()
