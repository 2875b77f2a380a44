"""What an audit found. This is all that is kept of it."""

from typing import Literal

from fedunlearn.records import Record

Verdict = Literal["leak found", "no leak found", "inconclusive"]

# For all the tests together.
FALSE_ALARM_RATE = 0.05
# A client that has fewer items than this in either group sends only their counts.
MIN_ITEMS = 15
# Between the bins of a histogram of scores. The outer bins have no end.
BIN_EDGES = (-1.0, -0.75, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0)
TESTS = ("membership", "links")


class Measure(Record):
    """One model in one test.

    Attributes:
        auc: how often an item that was trained on outscores a matched held-out one.
        expected: the AUCs that a model may have without ever having seen the erased data.
        flagged: whether `interval` lies wholly outside them.
        histograms: of the scores of the items that were trained on, and of the held-out ones.
    """

    auc: float
    interval: tuple[float, float]
    expected: tuple[float, float]
    flagged: bool
    histograms: tuple[list[int], list[int]]


class Examination(Record):
    """One test. `models` has `new`, `old`, `recovery` and `retraining`; or none, if items lack."""

    name: str
    verdict: Verdict
    trained_on: int
    held_out: int
    models: dict[str, Measure]


class Audit(Record):
    verdict: Verdict
    false_alarm_rate: float
    tests: list[Examination]

    @property
    def membership_auc(self) -> float | None:
        return self.tests[0].models["new"].auc if self.tests[0].models else None

    @property
    def meaning(self) -> str:
        if self.verdict == "leak found":
            return (
                "The new model treats the erased data differently from similar data that it never "
                "saw, by more than a model trained without it does."
            )
        if self.verdict == "no leak found":
            return (
                "A test did find the erased data in the old model, and no test finds it in the "
                "new one."
            )
        if any(test.models for test in self.tests):
            return (
                "The tests could not find the erased data even in the old model, so they say "
                "nothing about the new one."
            )
        return "Too little labelled data was erased for the tests to say anything."
