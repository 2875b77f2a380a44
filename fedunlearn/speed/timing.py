"""Timing contestants in turns, so that a busy moment slows them all."""

import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import torch

from fedunlearn.devices import cores

_PRODUCTS = ("aten::mm", "aten::addmm", "aten::embedding_bag")


def in_turns(contestants: Mapping[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """Return each one's median seconds a call."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(turns):
        for name, run in contestants.items():
            started = time.perf_counter()
            run()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    return {name: median(own) for name, own in seconds.items()}


def seconds_in_products(run: Callable[[], object]) -> float:
    """Dense and sparse, by torch's profiler. It sees only this thread."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it logs its start and its end
    with torch.autograd.profiler.profile() as profile:
        run()
    return float(sum(e.cpu_time_total for e in profile.key_averages() if e.key in _PRODUCTS)) / 1e6


@contextmanager
def on_one_core() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{cores()} cores of {names[0] if names else platform.machine()}"
