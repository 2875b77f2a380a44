"""Precision and recall from histograms of scores, which add up across clients.

A class's histogram is [2, BINS]: how many other nodes, and how many of its own, have each score.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fedunlearn.quality.figures import ClassFigures, Figures, Quality, Threshold

Counts = NDArray[np.float64]

# Log odds, finest around even odds. The outer bins take in all beyond them.
EDGES = np.sinh(np.arange(-255, 256) / 64)
BINS = len(EDGES) + 1
# Accuracy would rather miss a rare class. So by its share of the nodes, this much must be found.
SHARES, LEAST_RECALLS = (0.05, 0.15), (0.8, 0.0)


def average_precision(histogram: Counts) -> float | None:
    others, own = _from_each_bin_up(histogram)
    precision = own / np.maximum(own + others, 1)
    return _share(float(precision @ histogram[1]), own[0])


def choose_threshold(histograms: Counts, of: int) -> Threshold:
    """The most accurate on the validation nodes, of those that find enough of the class `of`."""
    others, own = histograms[of]
    if not own.any():  # its mean probability stands for its share, where misses and alarms balance
        return Threshold(of=of, probability=float(expit(EDGES) @ others[:-1] / others.sum()) or 0.5)
    alarms, hits = _from_each_bin_up(histograms[of])[:, 1:]
    size, even = own.sum(), len(EDGES) // 2
    least = np.interp(size / (size + others.sum()), SHARES, LEAST_RECALLS)
    # A cut at the k-th of n nodes finds k / (n + 1) of those to come.
    enough = hits >= min(hits[0], math.ceil(least * (size + 1)))
    # The gain over even odds, less what chance could give among the nodes that change sides.
    more_hits, more_alarms = hits - hits[even], alarms - alarms[even]
    gain = more_hits - more_alarms - 2 * np.sqrt(np.abs(more_hits + more_alarms))
    best = np.flatnonzero(enough & (gain == gain[enough].max()))
    cut = even if even in best else best[len(best) // 2]
    return Threshold(of=of, probability=float(expit(EDGES[cut])))


def quality_of(
    names: Sequence[str], histograms: Counts, answers: Counts, threshold: Threshold | None
) -> Quality | None:
    """`answers` is [classes, 2]: how often each was the answer, wrongly and rightly."""
    sizes = histograms[:, 1].sum(axis=1)
    if not sizes.any():
        return None
    commonest, always = int(sizes.argmax()), np.zeros_like(answers)
    always[commonest] = sizes.sum() - sizes[commonest], sizes[commonest]
    all_alike = histograms.sum(axis=2, keepdims=True)
    return Quality(
        **dict(_figures(names, histograms, answers)),
        commonest=names[commonest],
        baseline=_figures(names, all_alike, always),
        threshold=threshold,
    )


def _figures(names: Sequence[str], histograms: Counts, answers: Counts) -> Figures:
    classes = [
        ClassFigures(
            name=name,
            test_nodes=int(histogram[1].sum()),
            recall=_share(right, histogram[1].sum()),
            precision=_share(right, wrong + right),
            average_precision=average_precision(histogram),
        )
        for name, histogram, (wrong, right) in zip(names, histograms, answers, strict=True)
    ]
    return Figures(accuracy=_share(answers[:, 1].sum(), answers.sum()), classes=classes)


def _from_each_bin_up(histogram: Counts) -> Counts:
    return histogram[:, ::-1].cumsum(axis=1)[:, ::-1]


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
