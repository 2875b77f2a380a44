"""Where a task's results and progress go."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TextIO

from tqdm import tqdm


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

    def notes(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(f"note: {text}")

    def progress(self, rounds: range, title: str, *, may_stop: bool = False) -> "tqdm[int]":
        """Rounds that may stop at any time are only counted."""
        label = f"{self.stage}: {title}" if self.stage else title
        shown = iter(rounds) if may_stop else rounds
        return tqdm(
            shown,
            label,
            total=None if may_stop else rounds.stop - 1,
            initial=rounds.start - 1,
            file=self.err,
            leave=False,
            unit=" rounds",
            ncols=79,
            mininterval=0.5,
        )
