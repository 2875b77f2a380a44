"""Where a task's results and progress go."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TextIO

from tqdm import tqdm

LOG_EVERY_SECONDS = 5.0


@dataclass
class Console:
    """Results go to `out`, progress and messages to `err`. `stage` labels the progress.

    Unless `err` ends at a `terminal`, progress is a line now and then, and no bar.
    """

    out: TextIO = field(default_factory=lambda: sys.stdout)
    err: TextIO = field(default_factory=lambda: sys.stderr)
    terminal: bool = field(default_factory=lambda: sys.stderr.isatty())
    stage: str = ""

    def result(self, text: str) -> None:
        print(text, file=self.out, flush=True)

    def note(self, text: str) -> None:
        print(text, file=self.err, flush=True)

    def notes(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(f"note: {text}")

    def progress(
        self, rounds: range, title: str, *, may_stop: bool = False
    ) -> AbstractContextManager[Iterable[int]]:
        """Rounds that may stop at any time are only counted."""
        label = f"{self.stage}: {title}" if self.stage else title
        total = None if may_stop else rounds.stop - 1
        if not self.terminal:
            return nullcontext(self._logged(rounds, label, total))
        return tqdm(
            iter(rounds),
            label,
            total=total,
            initial=rounds.start - 1,
            file=self.err,
            leave=False,
            unit=" rounds",
            ncols=79,
            mininterval=0.5,
        )

    def _logged(self, rounds: range, label: str, total: int | None) -> Iterator[int]:
        last = time.monotonic()
        for number in rounds:
            yield number
            if time.monotonic() - last >= LOG_EVERY_SECONDS:
                self.note(f"{label}: round {number}" + (f" of {total}" if total else ""))
                last = time.monotonic()
