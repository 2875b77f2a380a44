"""Clients side by side on a process's cores. Each has one thread, so no result depends on it."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache

from fedunlearn.devices import cores, fix_threads
from fedunlearn.steps import Parcel

# Between products a thread needs Python's lock, so quicker clients only get in each other's way.
WORTH_A_THREAD_SECONDS = 0.001
MAX_THREADS = 16

# By step: the processor time that a client took last.
_seconds: dict[str, float] = {}


def side_by_side(step: str, serve: Callable[[str], Parcel], clients: Sequence[str]) -> list[Parcel]:
    """If several fail, the error is that of the first in `clients`."""

    def timed(client: str) -> Parcel:
        started = time.thread_time()
        reply = serve(client)
        _seconds[step] = time.thread_time() - started
        return reply

    worth = _seconds.get(step, WORTH_A_THREAD_SECONDS) / WORTH_A_THREAD_SECONDS
    threads = min(cores(), len(clients), MAX_THREADS, 1 + int(worth))
    if threads == 1:
        return list(map(timed, clients))
    futures = [_pool(threads, os.getpid()).submit(timed, client) for client in clients]
    try:
        return [future.result() for future in futures]
    finally:  # after an error, none is to go on writing
        wait([future for future in futures if not future.cancel()])


@lru_cache(maxsize=4)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked `process` has none of its parent's threads."""
    return ThreadPoolExecutor(threads, initializer=fix_threads)
