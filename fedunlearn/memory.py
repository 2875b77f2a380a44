"""How much a process may keep of its clients' graphs between rounds."""

import math
import os
import threading

import psutil

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Graph

BUDGET_VARIABLE = "FEDUNLEARN_CACHE_GB"
# Beside the graph: its normalised and transposed forms, and the rows that training reaches.
PREPARED_FACTOR = 3


class Shelf:
    """The first clients that fit stay. Were the newest to stay, going round would evict them all.

    By default the `processes` on a machine share half of its memory.
    """

    def __init__(self, processes: int = 1) -> None:
        text = os.environ.get(BUDGET_VARIABLE, "").strip()
        try:
            self._budget = (
                1e9 * float(text) if text else psutil.virtual_memory().total / 2 / processes
            )
        except ValueError:
            self._budget = math.nan
        if not self._budget >= 0:
            raise InputError(f"{BUDGET_VARIABLE} is {text!r}, but must be a number such as 1.5")
        self._sizes: dict[object, int] = {}
        self._lock = threading.Lock()

    def keeps(self, client: object, size: int) -> bool:
        with self._lock:
            self._sizes.pop(client, None)
            if fits := sum(self._sizes.values()) + size <= self._budget:
                self._sizes[client] = size
        return fits


def prepared_size(graph: Graph) -> int:
    """An estimate, in bytes."""
    return PREPARED_FACTOR * 8 * int(graph.features.nnz + graph.adjacency.nnz + 2 * graph.size)
