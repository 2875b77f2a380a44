from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedunlearn.audit import trials
from fedunlearn.audit.figures import FALSE_ALARM_RATE, MIN_ITEMS, TESTS
from fedunlearn.audit.judging import FIRST_NEW, judge, shared_share
from fedunlearn.audit.ranks import RankSums
from fedunlearn.audit.trials import Answers, Trial
from fedunlearn.graphs.graph import UNLABELLED, Part
from tests.graphs import rng, small_graph


def sums_of(trained_on, scores, strata=None):
    strata = np.zeros(len(trained_on), int) if strata is None else strata
    return RankSums.of(Trial(trained_on, strata, np.array(scores, float)), with_histograms=True)


@given(st.integers(MIN_ITEMS, 60), st.integers(MIN_ITEMS, 60), st.integers(0, 1000))
def test_one_stratum_gives_scipys_mann_whitney_test_ties_included(first, second, seed):
    scores, trained_on = (
        rng(seed).integers(8, size=first + second),
        np.arange(first + second) < first,
    )
    sums = sums_of(trained_on, [scores])
    expected = stats.mannwhitneyu(scores[:first], scores[first:], use_continuity=False)
    assert sums.auc(0) == pytest.approx(expected.statistic / (first * second))
    z = abs(sums.auc(0) - 0.5) / sums.standard_error(0)
    assert 2 * stats.norm.sf(z) == pytest.approx(expected.pvalue)
    assert list(map(sum, sums.histograms[0])) == [first, second]


def test_clients_add_up_as_strata_do_and_what_only_differs_between_strata_does_not_count():
    random, strata = rng(), np.arange(400) % 2
    trained_on = random.random(400) < np.where(strata, 0.8, 0.3)
    scores = random.normal(size=400) + 5 * strata
    whole = sums_of(trained_on, [scores], strata)
    parts = RankSums.total(sums_of(trained_on[strata == s], [scores[strata == s]]) for s in (0, 1))
    assert (parts.auc(0), parts.variance) == (
        pytest.approx(whole.auc(0)),
        pytest.approx(whole.variance),
    )
    assert abs(whole.auc(0) - 0.5) < 0.08 < sums_of(trained_on, [scores]).auc(0) - 0.6


@pytest.mark.parametrize("counts", [(MIN_ITEMS - 1, 100), (100, MIN_ITEMS - 1), (0, 0)])
def test_too_few_items_give_only_their_counts(counts):
    size = sum(counts)
    sums = sums_of(np.arange(size) < counts[0], [rng().normal(size=size)])
    assert sums == RankSums(trained_on=counts[0], held_out=counts[1])


def test_log_odds_are_those_of_the_softmax():
    logits, labels = rng().normal(size=(20, 4)) * 3, np.arange(20) % 4
    expected = torch.tensor(logits).softmax(1)[range(20), labels].logit()
    np.testing.assert_allclose(trials.label_odds(logits, labels), expected)


def simulated(seed, new, *, old=1.0, shared=0.0, new_on_kept=1.0, on_kept=1.0, size=300):
    """Judge models that add so much to the scores of nodes that they know."""
    random, trained_on = rng(seed), np.arange(size) < 0.6 * size

    def sums(own, also_kept):
        of_kept = np.array([*[on_kept] * 4, new_on_kept])[:, None]
        knows = trained_on * np.where(also_kept, of_kept, np.array(own)[:, None])
        return sums_of(
            trained_on, 2 * random.normal(size=size) + random.normal(size=(5, size)) / 2 + knows
        )

    def tests(*arguments):
        return {test: sums(*arguments) for test in ("membership", "links")}

    erased = tests([0, 0, old, old, new], random.random(size) < shared)
    return judge(erased, tests([0] * 5, True), FIRST_NEW)


@pytest.mark.parametrize(
    "case",
    [{}, {"shared": 0.6, "new_on_kept": 3}, {"shared": 0.6, "new_on_kept": 0}],
    ids=["alike", "learns shared nodes better", "learns them worse"],
)
def test_false_alarms_stay_below_the_stated_rate(case):
    audits = [simulated(seed, new=0, old=2, **case) for seed in range(300)]
    assert np.mean([audit.verdict == "leak found" for audit in audits]) <= FALSE_ALARM_RATE
    if case:  # chance alone would not have been a fair expectation
        assert np.mean([abs(audit.membership_auc - 0.5) for audit in audits]) > 0.1


@pytest.mark.parametrize(
    ("new", "more", "verdict"),
    [
        (0.6, {}, "leak found"),
        (-0.6, {}, "leak found"),
        (2, {"old": 2, "shared": 0.5}, "leak found"),
        (0, {}, "no leak found"),
        (0, {"old": 0}, "inconclusive"),
        (-2, {"old": 0}, "leak found"),
        (2, {"old": 2, "size": 20}, "inconclusive"),
    ],
)
def test_the_three_verdicts(new, more, verdict):
    verdicts = [simulated(seed, new, **more).verdict for seed in range(20)]
    assert verdicts.count(verdict) >= 18


def judged(*, old, new):
    """Models that lie so many standard errors above chance, in each of the two tests."""

    def sums(old, new):
        lead, bins = [0, 0, old, old, new], [([], [])] * 5
        counts = {"trained_on": 100, "held_out": 100, "pairs": 50}
        return RankSums(**counts, lead=lead, variance=[1] * 5, histograms=bins)

    erased = dict(zip(TESTS, map(sums, old, new), strict=True))
    return judge(erased, dict.fromkeys(TESTS, RankSums(trained_on=0, held_out=0)), FIRST_NEW)


@pytest.mark.parametrize("side", [1, -1])
def test_the_false_alarm_rate_is_shared_among_two_tests_with_two_sides_each(side):
    limit = side * stats.norm.isf(0.05 / 4)
    assert judged(old=(9, 9), new=(0.99 * limit, 0)).verdict == "no leak found"
    assert judged(old=(9, 9), new=(1.01 * limit, 0)).verdict == "leak found"


@pytest.mark.parametrize("new", [(3, 0), (0, 3)])
def test_a_leak_in_one_test_outweighs_a_pass_in_the_other(new):
    audit = judged(old=(9, 9), new=new)
    assert sorted(test.verdict for test in audit.tests) == ["leak found", "no leak found"]
    assert audit.verdict == "leak found"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [((0, 0), 4.4, "inconclusive"), ((0, 0), 4.6, "leak found"), ((0, 9), 3, "leak found")],
)
def test_unless_a_test_catches_the_old_model_only_a_score_beyond_doubt_is_a_leak(old, new, verdict):
    assert judged(old=old, new=(new, 0)).verdict == verdict


def test_a_model_with_the_old_ones_trace_never_passes_through_a_wide_range():
    """The reference learns little by heart, so the share is unknown, and the new model much."""
    audits = [simulated(seed, 1, old=1, on_kept=0.3, new_on_kept=2) for seed in range(60)]
    verdicts = [audit.verdict for audit in audits]
    assert verdicts.count("no leak found") <= 6 < verdicts.count("inconclusive")
    assert "even with the old one's score" in audits[verdicts.index("inconclusive")].meaning


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_the_shared_share_is_found_without_comparing_ids(share):
    random, trained_on = rng(), np.arange(20_000) % 2 == 0
    erased, kept = (
        sums_of(trained_on, [random.normal(size=20_000) + trained_on * (random.random(20_000) < s)])
        for s in (share, 1)
    )
    assert shared_share(erased, kept).value == pytest.approx(share, abs=0.04)


def test_a_model_that_knows_only_links_is_caught_by_the_link_test_alone():
    graph, random = small_graph(1500), rng()
    trained = np.eye(3)[graph.labels] * (graph.parts == Part.TRAIN)[:, None]

    def answers(pull):
        noise = random.normal(size=(2, graph.size, 3))
        return Answers(graph.labels, noise[0], noise[1] + pull * (graph.adjacency @ trained))

    models = [answers(0), answers(0), answers(3)]
    found = [
        trials.membership(graph, models, np.arange(1500)),
        trials.links(graph, models, random, graph.adjacency),
    ]
    nodes, links = (RankSums.of(trial, with_histograms=False) for trial in found)
    errors = [
        abs(s.auc(model) - 0.5) / s.standard_error(model)
        for s in (nodes, links)
        for model in (1, 2)
    ]
    assert [error > 3 for error in errors] == [False, False, False, True]


def test_a_class_that_one_of_the_models_lacks_is_left_out():
    graph = small_graph(300)
    full = Answers(graph.labels, *rng().normal(size=(2, 300, 3)))
    fewer = replace(full, labels=np.where(graph.labels == 2, UNLABELLED, graph.labels))
    assert len(trials.membership(graph, [full, fewer], np.arange(300)).trained_on) == 200


def test_of_what_was_trained_on_only_the_erased_is_tested():
    graph = small_graph(300)
    models, erased = [Answers(graph.labels, *rng().normal(size=(2, 300, 3)))], np.arange(50)
    nodes = trials.membership(graph, models, erased).trained_on
    assert nodes.sum() == (graph.parts[erased] == Part.TRAIN).sum()
    assert (~nodes).sum() == np.isin(graph.parts, (Part.VAL, Part.TEST)).sum()
    links = trials.links(graph, models, rng(), 0 * graph.adjacency).trained_on
    assert len(links) > 0 == links.sum()
