"""Which figures a row has. That depends on the experiment's request."""

from collections.abc import Iterable, Mapping
from typing import Any

Row = Mapping[str, Any]

LABELS = {
    "accuracy": "accuracy",
    "asr": "backdoor success rate",
    "f1": "F1 on held-out nodes",
    "f1_forget": "F1 on the erased nodes",
    "psr": "poison success rate",
}


def figures_in(rows: Iterable[Row]) -> list[str]:
    """The first says how good a model is, and the last what is left of the erased data."""
    keys = {key for row in rows for key in row}
    return [key for key in ("f1", "f1_forget", "psr") if key in keys] or ["accuracy", "asr"]


def pair_in(rows: Iterable[Row]) -> tuple[str, str]:
    figures = figures_in(rows)
    return figures[0], figures[-1]
