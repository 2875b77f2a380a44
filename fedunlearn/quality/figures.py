"""What `status` and the report say of the current model, class by class."""

import hashlib

from tabulate import tabulate

from fedunlearn.records import Record


class Threshold(Record):
    """The class numbered `of` is the answer from this probability up."""

    of: int
    probability: float


class ClassFigures(Record):
    """On the test nodes. A figure is None where there is no node to count it on."""

    name: str
    test_nodes: int
    recall: float | None
    precision: float | None
    average_precision: float | None


class Figures(Record):
    accuracy: float | None
    classes: list[ClassFigures]


class Quality(Figures):
    """`baseline` is what always answering `commonest` would score."""

    commonest: str
    baseline: Figures
    threshold: Threshold | None

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def lines(self) -> list[dict[str, str]]:
        return [
            {
                "class": own.name,
                "test nodes": f"{own.test_nodes:,}",
                "recall": _beside(own.recall, plain.recall),
                "precision": _beside(own.precision, plain.precision),
                "average precision": _beside(own.average_precision, plain.average_precision),
            }
            for own, plain in zip(self.classes, self.baseline.classes, strict=True)
        ]

    @property
    def legend(self) -> list[str]:
        lines = [
            f"In brackets: always answering '{self.commonest}', whose accuracy is "
            f"{_figure(self.baseline.accuracy)}."
        ]
        if self.threshold:
            name, probability = self.classes[self.threshold.of].name, self.threshold.probability
            lines.append(f"The model answers '{name}' from a probability of {probability:.3g}.")
        return lines

    def __str__(self) -> str:
        return "\n".join([tabulate(self.lines, "keys", disable_numparse=True), *self.legend])


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _beside(own: float | None, baseline: float | None) -> str:
    return f"{_figure(own)} ({_figure(baseline)})"
