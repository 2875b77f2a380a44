"""Running the `fedunlearn` command as a user would, and measuring it from outside."""

import os
import pty
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from fedunlearn.engines.processes import child
from fedunlearn.errors import FedunlearnError

COMMAND = (sys.executable, "-m", "fedunlearn")
# A forked process inherits its parent's peak memory, so a small one has to start the command.
_MEASURED = (
    "import resource, subprocess, sys, time; started = time.perf_counter(); "
    "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); "
    "sys.exit(status)"
)


class Usage(NamedTuple):
    seconds: float
    peak_gb: float


def run(*words: object) -> Usage:
    command = [sys.executable, "-c", _MEASURED, *COMMAND, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise FedunlearnError(f"`{words[0]}` failed: {done.stderr[-1000:]}")
    seconds, kibibytes = map(float, done.stdout.split())
    return Usage(seconds, 1024 * kibibytes / 1e9)


def imports(*words: object) -> set[str]:
    """The packages that the command imports."""
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, words)]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)$", listed, re.MULTILINE))


def memory_by_round(words: Sequence[object], rounds: int) -> dict[int, float]:
    """The GB of all the command's processes together, at the rounds that its progress shows."""
    found: dict[int, float] = {}
    screen, terminal = pty.openpty()  # only a terminal is shown every round
    with (
        os.fdopen(screen, "rb", buffering=0) as shown,
        os.fdopen(terminal, "wb") as log,
        child([*COMMAND, *map(str, words)], os.environ, log) as process,
    ):
        os.set_blocking(screen, False)
        text = b""
        while process.poll() is None:
            time.sleep(1)
            text = text[-1000:] + (shown.read() or b"")
            counts = re.findall(rb"(\d+)/%d " % rounds, text[-300:])
            if counts and int(counts[-1]) not in found:
                with suppress(psutil.Error):
                    family = psutil.Process(process.pid).children(recursive=True)
                    found[int(counts[-1])] = sum(own.memory_full_info().pss for own in family) / 1e9
        if process.returncode:
            raise FedunlearnError(text.decode(errors="replace"))
    return found
