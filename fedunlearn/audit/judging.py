"""From the clients' sums to a verdict. It knows of models, and of no method or guarantee."""

from collections.abc import Mapping
from math import copysign, hypot
from statistics import NormalDist, median
from typing import NamedTuple

from fedunlearn.audit.figures import FALSE_ALARM_RATE, TESTS, Audit, Examination, Measure, Verdict
from fedunlearn.audit.ranks import RankSums

# The models' places in the sums. Those to be judged follow.
REFERENCE, RETRAINING, OLD, RECOVERY, FIRST_NEW = range(5)
# Standard errors to each side of an interval: the rate is shared among the tests and their sides.
REACH = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / (2 * len(TESTS)))
# Where the old model is not caught, a new one is accused only by what chance all but never gives.
BEYOND_DOUBT = 4.5
# The shared share and a model's AUC both carry the reference's noise, so their errors add up faster
# than independent ones. At 1, simulated leavers with much overlap gave up to 6% false alarms.
CORRELATED = 1.5


class Estimate(NamedTuple):
    value: float
    error: float


def judge(erased: Mapping[str, RankSums], kept: Mapping[str, RankSums], model: int) -> Audit:
    """`erased` and `kept` have each test's sums, over the leavers and over those who remain."""
    telling = "membership" if erased["membership"].pairs else "links"  # edges may go alone
    shared = shared_share(erased[telling], kept[telling])
    roles = {"new": model, "old": OLD, "recovery": RECOVERY, "retraining": RETRAINING}
    measures = {
        test: {role: _measure(erased[test], kept[test], at, shared) for role, at in roles.items()}
        for test in TESTS
        if erased[test].pairs
    }
    old_is_caught = any(models["old"].flagged for models in measures.values())
    tests = [
        Examination(
            name=test,
            verdict=_verdict(measures.get(test, {}), old_is_caught),
            trained_on=erased[test].trained_on,
            held_out=erased[test].held_out,
            models=measures.get(test, {}),
        )
        for test in TESTS
    ]
    by_weight: list[Verdict] = ["leak found", "no leak found", "inconclusive"]
    verdict = min((test.verdict for test in tests), key=by_weight.index)
    return Audit(verdict=verdict, false_alarm_rate=FALSE_ALARM_RATE, tests=tests)


def shared_share(erased: RankSums, kept: RankSums) -> Estimate:
    """The share of the leavers' training nodes that remaining clients train on too.

    No id is compared. The reference knows those nodes, and no others of the leavers'. So its lead
    at the leavers is that share of its lead at the remaining clients.
    """
    if not (erased.pairs and kept.pairs and kept.auc(REFERENCE) > 0.5):
        return Estimate(1.0, 0.0)
    whole = kept.auc(REFERENCE) - 0.5
    share = min(max((erased.auc(REFERENCE) - 0.5) / whole, 0.0), 1.0)
    error = hypot(erased.standard_error(REFERENCE), share * kept.standard_error(REFERENCE)) / whole
    return Estimate(share, min(CORRELATED * error, 1.0))


def _measure(erased: RankSums, kept: RankSums, model: int, shared: Estimate) -> Measure:
    auc, error = erased.auc(model), erased.standard_error(model)
    innocent, reach = [0.5], REACH * error
    if model != RETRAINING:  # less a standard error, or its own bad luck would excuse the others
        control, luck = erased.auc(RETRAINING), erased.standard_error(RETRAINING)
        innocent.append(median([0.5, control - luck, control + luck]))
    if kept.pairs:  # a model knows the shared nodes as it knows all that the others train on
        lead = kept.auc(model) - 0.5
        all_errors = hypot(error, shared.error * lead, shared.value * kept.standard_error(model))
        innocent.append(0.5 + shared.value * lead + copysign(REACH * all_errors - reach, lead))
    expected = min(innocent), max(innocent)
    return Measure(
        auc=auc,
        interval=(auc - reach, auc + reach),
        expected=expected,
        flagged=_outside(auc, expected) > reach,
        histograms=erased.histograms[model],
    )


def _verdict(models: Mapping[str, Measure], old_is_caught: bool) -> Verdict:
    if not models:
        return "inconclusive"
    new, old = models["new"], models["old"]
    reach = new.interval[1] - new.auc
    if new.flagged:
        beyond_doubt = _outside(new.auc, new.expected) > BEYOND_DOUBT / REACH * reach
        return "leak found" if old_is_caught or beyond_doubt else "inconclusive"
    # The new model's range may be wider. To pass it means something only if the old score fails.
    would_catch_old = old.flagged and _outside(old.auc, new.expected) > old.interval[1] - old.auc
    return "no leak found" if would_catch_old else "inconclusive"


def _outside(auc: float, expected: tuple[float, float]) -> float:
    return max(auc - expected[1], expected[0] - auc)
