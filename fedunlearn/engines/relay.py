"""The folder through which a command follows its task in another process of this machine.

The task reads its config there, and writes its output and its outcome. The command holds a lock on
the folder, so the task knows when nobody is waiting any more, even after `kill -9`.
"""

import fcntl
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from fedunlearn import errors
from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError
from fedunlearn.files import write_text

CONFIG, OUT, ERR, OUTCOME = "config.json", "stdout", "stderr", "outcome.json"


@dataclass(frozen=True)
class Listener:
    folder: Path
    out: TextIO
    err: TextIO

    def pass_on(self) -> bool:
        """Print what the task has written, and say if it has ended."""
        ended = (self.folder / OUTCOME).exists()
        for source, target in ((self.err, sys.stderr), (self.out, sys.stdout)):
            print(source.read(), end="", file=target, flush=True)
        return ended

    def result(self) -> Any:
        outcome = json.loads((self.folder / OUTCOME).read_bytes())
        if "error" in outcome:
            raise getattr(errors, outcome["kind"], FedunlearnError)(outcome["error"])
        return outcome["result"]


@contextmanager
def listening(config: Mapping[str, object]) -> Iterator[Listener]:
    """The command's end."""
    with (
        tempfile.TemporaryDirectory(prefix="fedunlearn-", ignore_cleanup_errors=True) as folder,
        Path(folder, OUT).open("w+", encoding="utf-8", newline="") as out,
        Path(folder, ERR).open("w+", encoding="utf-8", newline="") as err,
    ):
        fcntl.flock(out, fcntl.LOCK_EX)
        Path(folder, CONFIG).write_text(json.dumps([config, sys.stderr.isatty()]))
        try:
            yield Listener(Path(folder), out, err)
        finally:
            if not Path(folder, OUTCOME).exists() and err.tell() and sys.stderr.isatty():
                print(file=sys.stderr)  # the task was cut off in the line of a progress bar


def report_to(folder: Path, task: Callable[[dict[str, Any], Console], object]) -> None:
    """The task's end."""
    if not os.access(folder / OUT, os.W_OK):
        raise FedunlearnError(
            "the command must run on the SuperLink's machine, as the same user, and see the same "
            f"temporary folder. The SuperLink cannot write to {folder}."
        )
    ended = threading.Event()
    threading.Thread(target=_end_with_command, args=(folder, ended), daemon=True).start()
    with (
        (folder / OUT).open("a", encoding="utf-8") as out,
        (folder / ERR).open("a", encoding="utf-8") as err,
    ):
        outcome: dict[str, object] = {}
        try:
            config, terminal = json.loads((folder / CONFIG).read_bytes())
            outcome = {"result": task(config, Console(out, err, terminal))}
        except Exception as error:
            foreseen = isinstance(error, FedunlearnError | OSError)
            text = str(error) if foreseen else traceback.format_exc()
            outcome = {"kind": type(error).__name__, "error": text}
            raise
        finally:
            if outcome:
                ended.set()
                write_text(folder / OUTCOME, json.dumps(outcome))


def _end_with_command(folder: Path, ended: threading.Event) -> None:
    """A task that went on alone would keep the store locked against `--resume`."""
    with (folder / OUT).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    if not ended.is_set():
        os.kill(os.getpid(), signal.SIGTERM)
    shutil.rmtree(folder, ignore_errors=True)
