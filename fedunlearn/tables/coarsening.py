"""Statistics so coarse that one row more or less seldom changes them, and never shows in them."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import MIN_BEHIND_A_SUM
from fedunlearn.records import Record

COUNT_STEP = 16
FLAG_STEP = 1 / 8


class Summary(Record):
    """Of a column's numbers. `filled` is the share that is not 0; a `flag` has only 0 and 1."""

    count: int
    flag: bool
    filled: float
    mean: float
    deviation: float


def summarise(numbers: NDArray[np.float64]) -> Summary:
    numbers, count = without_extremes(numbers), coarse_count(len(numbers))
    if ((numbers == 0) | (numbers == 1)).all():
        share = _nearest(numbers.mean(), FLAG_STEP)
        deviation = math.sqrt(share * (1 - share))
        return Summary(count=count, flag=True, filled=share, mean=share, deviation=deviation)
    filled = coarse_size(np.count_nonzero(numbers) / len(numbers))
    if numbers.min() == numbers.max():
        return Summary(count=count, flag=False, filled=filled, mean=numbers[0], deviation=0)
    deviation = coarse_size(numbers.std())
    mean = _nearest(numbers.mean(), 2 ** math.ceil(math.log2(deviation or 1)) / 4)
    return Summary(count=count, flag=False, filled=filled, mean=mean, deviation=deviation)


def pooled(summaries: Sequence[Summary]) -> Summary:
    """Of several clients' numbers together."""
    counts = [own.count for own in summaries]
    mean = fmean([own.mean for own in summaries], counts)
    variance = fmean([own.deviation**2 + (own.mean - mean) ** 2 for own in summaries], counts)
    return Summary(
        count=sum(counts),
        flag=all(own.flag for own in summaries),
        filled=fmean([own.filled for own in summaries], counts),
        mean=mean,
        deviation=math.sqrt(variance),
    )


def without_extremes(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Pull the two largest and smallest in. No rounding hides a value that dwarfs all others."""
    beyond = max(0, min(MIN_BEHIND_A_SUM - 1, len(numbers) // 2 - 1))
    in_order = np.sort(numbers)
    pulled_in: NDArray[np.float64] = numbers.clip(in_order[beyond], in_order[-1 - beyond])
    return pulled_in


def coarse_count(count: int) -> int:
    """Round up, to three binary digits at most."""
    step = max(COUNT_STEP, 1 << max(0, count.bit_length() - 3))
    return step * math.ceil(count / step)


def coarse_size(size: float) -> float:
    """The nearest power of √2."""
    return float(2 ** _nearest(math.log2(size), 0.5)) if size else 0.0


def _nearest(value: float, step: float) -> float:
    return step * round(value / step)
