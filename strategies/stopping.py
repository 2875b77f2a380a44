"""Stopping when validation stops getting better."""

import math
from collections.abc import Iterable, Mapping

from fedunlearn.weights import Weights

# A loss must fall by this share to count, or its slow tail would keep training going.
LOSS_GAIN = 0.01


def pool_scores(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Turn the clients' sums into the accuracy and mean loss over all their nodes."""
    listed = list(scores)
    nodes = sum(score["nodes"] for score in listed) or math.nan
    return {
        "accuracy": sum(score["correct"] for score in listed) / nodes,
        "loss": sum(score["loss"] for score in listed) / nodes,
    }


class Patience:
    """Ends training after `rounds` rounds in which neither accuracy nor loss has improved.

    Accuracy alone can stand still for many rounds before a model leaves the commonest class.
    If `hasty`, the loss counts only until it has halved, by when that danger is past.
    The most accurate model is kept; of equals, the one with the lower loss. With `by_loss` only
    the loss ranks them, for classes that a threshold or weights will decide between.
    """

    remembers = (
        "best",
        "_best_rank",
        "_accuracy_to_beat",
        "_waited",
        "_loss_to_beat",
        "_loss_floor",
    )

    def __init__(self, rounds: int, *, hasty: bool = False, by_loss: bool = False) -> None:
        self.best: Weights = {}
        self._rounds, self._waited = rounds, 0
        self._best_rank, self._accuracy_to_beat = [-math.inf, -math.inf], -math.inf
        self._by_loss = by_loss
        self._loss_to_beat, self._hasty = math.inf, hasty
        self._loss_floor: float | None = None

    @property
    def is_exhausted(self) -> bool:
        return self._waited >= self._rounds

    def watch(self, model: Weights, validation: Mapping[str, float]) -> None:
        accuracy, loss = validation["accuracy"], validation["loss"]
        if math.isnan(accuracy):
            raise ValueError("stopping needs validation nodes")
        self._waited += 1
        if accuracy > self._accuracy_to_beat:
            self._waited, self._accuracy_to_beat = 0, accuracy
        if self._loss_floor is None:
            self._loss_floor = loss / 2 if self._hasty else 0.0
        if self._loss_floor <= loss < self._loss_to_beat:
            self._waited, self._loss_to_beat = 0, loss * (1 - LOSS_GAIN)
        if (rank := [0.0 if self._by_loss else accuracy, -loss]) > self._best_rank:
            self.best, self._best_rank = model, rank
