"""Columns with heavy tails, such as amounts and counts, are also read as asinh(x / knee).

That is a logarithm above the knee and a straight line below, so zeros and signs stay. The
column itself stays too, since amounts may add up.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import MIN_BEHIND_A_SUM
from fedunlearn.records import Record
from fedunlearn.tables.coarsening import FLAG_STEP, Summary, pooled, summarise, without_extremes

# The deviation over the mean distance from the median: 1.25 for normal, 1.44 for exponential.
HEAVY_FROM = 1.5
_NORMAL = np.array([NormalDist().inv_cdf((at + 0.5) / 32) for at in range(32)])


class Tail(Record):
    """Of the numbers that are not 0: the logarithms of their sizes, and the share below 0."""

    logs: Summary
    negative: float


def heavy_tail(numbers: NDArray[np.float64]) -> Tail | None:
    numbers = numbers[numbers != 0]
    if len(numbers) < 4 * MIN_BEHIND_A_SUM:
        return None
    numbers = without_extremes(numbers)
    if numbers.std() <= HEAVY_FROM * np.abs(numbers - np.median(numbers)).mean():
        return None
    logs, negative = summarise(np.log(np.abs(numbers))), np.mean(numbers < 0)
    tail = Tail(logs=logs, negative=FLAG_STEP * round(negative / FLAG_STEP))
    return tail if logs.deviation and len(np.unique(numbers)) > 2 else None


def tame(whole: Summary, tails: Sequence[Tail]) -> tuple[float, Summary]:
    """Return the knee, and the column as it is then if its logarithms are about normal."""
    logs = pooled([tail.logs for tail in tails])
    negative = fmean([tail.negative for tail in tails], [tail.logs.count for tail in tails])
    # With both signs the small numbers are noise around 0, which a logarithm would blow up.
    knee = math.exp(logs.mean - logs.deviation * (1 if 0 < negative < 1 else 2))
    sizes = np.arcsinh(np.exp(logs.mean + logs.deviation * _NORMAL) / knee)
    mean = whole.filled * (1 - 2 * negative) * float(sizes.mean())
    deviation = math.sqrt(max(0, whole.filled * float(np.square(sizes).mean()) - mean**2))
    return knee, whole.model_copy(update={"mean": mean, "deviation": deviation})
