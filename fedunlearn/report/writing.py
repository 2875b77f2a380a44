"""A store's report, as a page and as JSON."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from fedunlearn.audit.figures import Examination, Measure
from fedunlearn.errors import InputError
from fedunlearn.files import write_text
from fedunlearn.report import plots
from fedunlearn.report.content import Report
from fedunlearn.report.rendering import PAGE, render
from fedunlearn.report.store_page import STORE

JSON = "report.json"


def write_report(store: Path, out: Path, only: Collection[int] = ()) -> Report:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out needs a folder, but {out} is a file")
    report = Report.of(store, only)
    audited = [(own, _images(own.tests)) for own in reversed(report.requests) if own.verdict]
    page = render(STORE, report=report, audited=audited)
    out.mkdir(parents=True, exist_ok=True)
    for name, content in ((PAGE, page), (JSON, report.model_dump_json(indent=2) + "\n")):
        write_text(out / name, content)
    return report


def _images(tests: Sequence[Examination]) -> dict[str, str | None]:
    panels = {test.name: _labelled(test.models) for test in tests if test.models}
    membership = panels.get("membership")
    return {
        "intervals": plots.as_image(plots.intervals(panels)) if panels else None,
        "histograms": plots.as_image(plots.histograms(membership)) if membership else None,
    }


def _labelled(models: Mapping[str, Measure]) -> dict[str, Measure]:
    return {label: models[role] for role, label in plots.ROLES.items()}
