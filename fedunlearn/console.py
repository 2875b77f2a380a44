"""Where a task's results and progress go."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

OUT_FILE, ERR_FILE = "stdout", "stderr"


@dataclass
class Console:
    """Results go to `out`, progress and messages to `err`. `stage` labels the progress bars."""

    out: TextIO = field(default_factory=lambda: sys.stdout)
    err: TextIO = field(default_factory=lambda: sys.stderr)
    stage: str = ""

    def result(self, text: str) -> None:
        print(text, file=self.out, flush=True)

    def note(self, text: str) -> None:
        print(text, file=self.err, flush=True)

    def progress(self, rounds: range, title: str, *, may_stop: bool = False) -> "tqdm[int]":
        """Rounds that may stop at any time are only counted."""
        label = f"{self.stage}: {title}" if self.stage else title
        shown = iter(rounds) if may_stop else rounds
        return tqdm(
            shown, label, file=self.err, leave=False, unit=" rounds", ncols=79, mininterval=0.5
        )


@contextmanager
def open_console(folder: str) -> Iterator[Console]:
    """Write to files in `folder`, for a command line in another process; if "", to our streams."""
    if not folder:
        yield Console()
        return
    with (
        Path(folder, OUT_FILE).open("a", encoding="utf-8") as out,
        Path(folder, ERR_FILE).open("a", encoding="utf-8") as err,
    ):
        yield Console(out, err)
