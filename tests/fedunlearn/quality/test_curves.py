import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from benchmarks.plain_models import figures
from fedunlearn.quality.curves import BINS, EDGES, average_precision, choose_threshold
from tests.graphs import rng


def histograms(labels, scores):
    """Of two classes, from the log odds of the second."""
    counts = np.zeros((2, 2, BINS))
    for of, sign in enumerate((-1, 1)):
        np.add.at(counts[of], ((labels == of).astype(int), np.digitize(sign * scores, EDGES)), 1)
    return counts


def draw(seed, nodes, share, gap=2.0):
    """Labels, and their true log odds."""
    labels = (rng(seed).random(nodes) < share).astype(int)
    x = rng(seed + 1).normal(gap * labels)
    return labels, gap * (x - gap / 2) + logit(share)


@given(st.integers(0, 99), st.sampled_from([0.01, 0.1, 0.5]), st.floats(0.5, 4))
def test_average_precision_from_a_histogram_is_that_of_the_scores(seed, share, gap):
    labels, scores = draw(seed, 4000, share, gap)
    exact = figures(labels, scores, scores > 0)["AP"]
    assert average_precision(histograms(labels, scores)[1]) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("rare", [0, 1])
def test_the_threshold_of_a_rare_class_finds_most_of_it(rare):
    labels, scores = draw(0, 20_000, 0.01)
    threshold = choose_threshold(histograms(labels ^ 1 ^ rare, scores if rare else -scores), rare)
    labels, scores = draw(5, 200_000, 0.01)
    found = figures(labels, scores, scores >= logit(threshold.probability))
    assert threshold.of == rare
    assert 0.75 < found["recall"] < 0.9
    assert figures(labels, scores, scores > 0)["recall"] < 0.2


def test_classes_that_lie_apart_are_cut_between_them():
    labels = np.arange(1000) < 10
    threshold = choose_threshold(histograms(labels, np.where(labels, -2.0, -8.0)), 1)
    assert -6 < logit(threshold.probability) < -3


def test_with_common_classes_it_moves_from_even_odds_only_for_a_clear_gain():
    for seed in range(0, 20, 2):
        assert choose_threshold(histograms(*draw(seed, 200, 0.3)), 1).probability == 0.5
    labels, scores = draw(0, 5000, 0.3)
    assert 1 < logit(choose_threshold(histograms(labels, scores + 2), 1).probability) < 2.5


def test_recall_does_not_jump_as_a_class_gets_commoner():
    recalls = []
    for share in np.arange(0.04, 0.17, 0.01):
        labels, scores = draw(0, 50_000, share, gap=1)
        cut = logit(choose_threshold(histograms(labels, scores), 1).probability)
        recalls.append(np.mean(scores[labels == 1] >= cut))
    assert np.abs(np.diff(recalls)).max() < 0.12
    assert np.mean((scores >= cut) == labels) >= np.mean((scores >= 0) == labels)


def test_without_a_validation_node_of_the_class_the_threshold_is_its_expected_share():
    threshold = choose_threshold(histograms(np.zeros(50, int), np.full(50, logit(0.01))), 1)
    assert threshold.probability == pytest.approx(0.01, rel=0.1)
