"""How much a process may keep of its clients' graphs between rounds."""

import math
import os
import threading
from contextlib import suppress
from functools import cache

import psutil
import torch

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Graph

BUDGET_VARIABLE = "FEDUNLEARN_CACHE_GB"
# Beside the graph: its normalised and transposed forms, and the rows that training reaches.
PREPARED_FACTOR = 3


class Shelf:
    """The first clients that fit stay. Were the newest to stay, going round would evict them all.

    By default the `processes` on a machine share half of its memory, or of its GPU's.
    """

    def __init__(self, processes: int = 1) -> None:
        self._given, self._processes = _given_budget(), processes
        self._sizes: dict[object, int] = {}
        self._lock = threading.Lock()

    def keeps(self, client: object, size: int, device: torch.device) -> bool:
        budget = _memory_of(device) / 2 / self._processes if self._given is None else self._given
        with self._lock:
            self._sizes.pop(client, None)
            if fits := sum(self._sizes.values()) + size <= budget:
                self._sizes[client] = size
        return fits


def _given_budget() -> float | None:
    if not (text := os.environ.get(BUDGET_VARIABLE, "").strip()):
        return None
    with suppress(ValueError):
        if float(text) >= 0:
            return 1e9 * float(text)
    raise InputError(f"{BUDGET_VARIABLE} is {text!r}, but must be a number such as 1.5")


@cache
def _memory_of(device: torch.device) -> float:
    on_card = torch.cuda.mem_get_info(0)[1] if device.type == "cuda" else math.inf
    return min(psutil.virtual_memory().total, on_card)


def prepared_size(graph: Graph) -> int:
    """An estimate, in bytes. A transpose has a row for each feature, however few are used."""
    entries = graph.features.nnz + graph.adjacency.nnz + 2 * graph.size + graph.features.shape[1]
    return PREPARED_FACTOR * 8 * int(entries)
