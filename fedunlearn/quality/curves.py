"""Precision and recall from histograms of scores, which add up across clients.

A class's histogram is [2, BINS]: how many other nodes, and how many of its own, have each score.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fedunlearn.quality.figures import ClassFigures, Quality, Scores, Threshold

Counts = NDArray[np.float64]

# Log odds, finest around even odds. The outer bins take in all beyond them.
EDGES = np.sinh(np.arange(-255, 256) / 64)
BINS = len(EDGES) + 1
# Below this share of the nodes, accuracy would rather miss a class than find it.
RARE_SHARE = 0.15
LEAST_RECALL = 0.8


def average_precision(histogram: Counts) -> float | None:
    others, own = _from_each_bin_up(histogram)
    precision = own / np.maximum(own + others, 1)
    return _share(float(precision @ histogram[1]), own[0])


def choose_threshold(histograms: Counts) -> Threshold | None:
    """For the rarer of two classes, from validation nodes. They must have both classes."""
    sizes = histograms[:, 1].sum(axis=1)
    if not sizes.all():
        return None
    rarer = int(sizes[1] <= sizes[0])
    alarms, hits = _from_each_bin_up(histograms[rarer])[:, 1:]
    if sizes[rarer] < RARE_SHARE * sizes.sum():
        merit = _f1_at_enough_recall(hits, alarms, sizes[rarer])
    else:
        merit = _clear_gain_over_even_odds(hits, alarms)
    best = np.flatnonzero(merit == merit.max())
    return Threshold(of=rarer, probability=float(expit(EDGES[best[len(best) // 2]])))


def _f1_at_enough_recall(hits: Counts, alarms: Counts, size: float) -> Counts:
    # A cut at the k-th of n nodes finds k / (n + 1) of those to come.
    enough = hits >= min(size, math.ceil(LEAST_RECALL * (size + 1)))
    return np.where(enough, 2 * hits / (hits + alarms + size), -1 / (1 + hits))


def _clear_gain_over_even_odds(hits: Counts, alarms: Counts) -> Counts:
    """In right answers, less what chance could give among the nodes that change sides."""
    even = len(EDGES) // 2
    more_hits, more_alarms = hits - hits[even], alarms - alarms[even]
    gain: Counts = more_hits - more_alarms - 2 * np.sqrt(np.abs(more_hits + more_alarms))
    return gain - 1e-6 * np.abs(EDGES)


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
        **dict(_scores(names, histograms, answers)),
        commonest=names[commonest],
        baseline=_scores(names, all_alike, always),
        threshold=threshold,
    )


def _scores(names: Sequence[str], histograms: Counts, answers: Counts) -> Scores:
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
    return Scores(accuracy=_share(answers[:, 1].sum(), answers.sum()), classes=classes)


def _from_each_bin_up(histogram: Counts) -> Counts:
    return histogram[:, ::-1].cumsum(axis=1)[:, ::-1]


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
