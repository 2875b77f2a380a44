"""Saving a run of rounds, so that one that is cut off goes on from where it was.

A class says what it carries from round to round in `remembers`: the names of attributes that hold
tensors, JSON, or lists and dicts of those. This is not inherited, since a subclass may carry more.
If any party to a run does not say, the run starts again instead.
"""

import time
from collections.abc import Sequence
from dataclasses import asdict

from fedunlearn.weights import Weights
from strategies.federation import Cost, Federation

# Rounds on one machine can be quicker than writing a file. In a deployment, each one is saved.
SAVE_EVERY_SECONDS = 1.0


class Bookmark:
    """`parties` are the strategy, and all else that changes with its rounds."""

    def __init__(self, federation: Federation, start: Weights, parties: Sequence[object]) -> None:
        self._federation, self._start = federation, start
        self._parties = [(party, vars(type(party)).get("remembers")) for party in parties]
        self._spent, self._saved = federation.spent_since(), time.monotonic()
        checkpoints, all_say = federation.checkpoints, all(n is not None for _, n in self._parties)
        self._checkpoint = checkpoints.next(start) if checkpoints and all_say else None

    def resume(self) -> tuple[int, Weights]:
        """Return the rounds that are done, and the weights that they ended with."""
        saved = self._checkpoint and self._checkpoint.load()
        if not saved:
            return 0, self._start
        for (party, _), memory in zip(self._parties, saved["memories"], strict=True):
            vars(party).update(memory)
        self._federation.charge(Cost(**saved["cost"]))
        return saved["rounds"], saved["weights"]

    def save(self, rounds: int, weights: Weights) -> None:
        if self._checkpoint and time.monotonic() - self._saved >= SAVE_EVERY_SECONDS:
            memories = [
                {name: getattr(party, name) for name in names or ()}
                for party, names in self._parties
            ]
            cost = asdict(self._federation.spent_since(self._spent))
            self._checkpoint.save(
                {"rounds": rounds, "weights": weights, "memories": memories, "cost": cost}
            )
            self._saved = time.monotonic()
