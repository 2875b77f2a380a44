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

_MEANINGS = {
    "leak found": "The new model treats the erased data differently from similar data that it "
    "never saw, by more than a model trained without it does.",
    "no leak found": "A test did find the erased data in the old model, and no test finds it in "
    "the new one.",
    "inconclusive": "The tests could not find the erased data even in the old model, so their "
    "silence says nothing about the new one.",
}
_TOO_WIDE = (
    "The tests found the erased data in the old model. But the new one is trained so differently "
    "that it would pass them even with the old one's score."
)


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
    """The verdict does not cover `untested` leavers. The tables of `changed` ones are newer than
    the old model, which may never have trained on some of the nodes that count as trained on."""

    verdict: Verdict
    false_alarm_rate: float
    tests: list[Examination]
    untested: list[str] = []
    changed: list[str] = []

    @property
    def membership_auc(self) -> float | None:
        return self.tests[0].models["new"].auc if self.tests[0].models else None

    @property
    def meaning(self) -> str:
        tested = [test.models for test in self.tests if test.models]
        if not tested:
            few = "There were too few nodes to test, among those trained on or those held out."
            return few + " The tables have changed, and may have lost them." * bool(self.changed)
        sentences = [_MEANINGS[self.verdict]]
        if self.verdict == "inconclusive" and any(own["old"].flagged for own in tested):
            sentences = [_TOO_WIDE]
        elif self.verdict == "inconclusive" and any(own["new"].flagged for own in tested):
            sentences.append("It is flagged, but too weakly to count without that.")
        if self.untested:
            sentences.append(
                f"Not covered, with too few nodes to test: {', '.join(self.untested)}."
            )
        if self.changed:
            sentences.append(
                f"The tables of {', '.join(self.changed)} have changed since the old model was "
                "made, which can weaken the tests."
            )
        return " ".join(sentences)
