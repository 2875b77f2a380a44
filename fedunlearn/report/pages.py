"""Filling the templates in. Whatever is put into one is escaped, so users' names stay text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, Environment, StrictUndefined

from fedunlearn.audit.figures import FALSE_ALARM_RATE, Audit, Examination, Measure
from fedunlearn.errors import InputError
from fedunlearn.files import write_text
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.report import layout, plots, templates
from fedunlearn.report.content import Report
from fedunlearn.results.figures import Row
from fedunlearn.results.plot import plot_tradeoff
from fedunlearn.results.table import legend, summary

PAGE, JSON = "report.html", "report.json"
# An experiment's page is written anew after each seed.
MAX_SEEDS_PLOTTED = 5

_jinja = Environment(
    loader=DictLoader({"base": layout.BASE, "parts": layout.PARTS}),
    autoescape=True,
    undefined=StrictUndefined,
)
_jinja.globals |= {"roles": plots.ROLES, "false_alarms": f"{FALSE_ALARM_RATE:.0%}"}
_jinja.filters["time"] = lambda text: f"{datetime.fromisoformat(text):%Y-%m-%d at %H:%M} UTC"
_jinja.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"


def write_report(store: Path, out: Path) -> Report:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out needs a folder, but {out} is a file")
    report = Report.of(store)
    audited = [(own, _images(own.tests)) for own in reversed(report.requests) if own.verdict]
    page = _jinja.from_string(templates.STORE).render(report=report, audited=audited)
    out.mkdir(parents=True, exist_ok=True)
    for name, content in ((PAGE, page), (JSON, report.model_dump_json(indent=2) + "\n")):
        write_text(out / name, content)
    return report


def experiment_page(results: Mapping[str, Any]) -> str:
    """`results` is the content of `results.json`."""
    rows = results["rows"]
    seeds = list(dict.fromkeys(row["seed"] for row in rows))[:MAX_SEEDS_PLOTTED]
    panels = {seed: _panels([row for row in rows if row["seed"] == seed]) for seed in seeds}
    return _jinja.from_string(templates.EXPERIMENT).render(
        results,
        dataset=dataset_label(results["config"]["dataset"]),
        lines=summary(rows),
        legend=legend(rows) if rows else [],
        tradeoff=plots.as_image(plot_tradeoff(rows)),
        audited=results["config"]["audit"],
        audits={seed: plots.as_image(plots.intervals(own)) for seed, own in panels.items() if own},
    )


def _images(tests: Sequence[Examination]) -> dict[str, str | None]:
    panels = {test.name: _labelled(test.models) for test in tests if test.models}
    membership = panels.get("membership")
    return {
        "intervals": plots.as_image(plots.intervals(panels)) if panels else None,
        "histograms": plots.as_image(plots.histograms(membership)) if membership else None,
    }


def _labelled(models: Mapping[str, Measure]) -> dict[str, Measure]:
    return {label: models[role] for role, label in plots.ROLES.items()}


def _panels(rows: Sequence[Row]) -> dict[str, dict[str, Measure]]:
    """One seed's methods, and below them those controls that are none of them."""
    audits = {row["method"]: Audit.model_validate(row["audit"]) for row in rows if "audit" in row}
    panels: dict[str, dict[str, Measure]] = {}
    for at, test in enumerate(next((audit.tests for audit in audits.values()), [])):
        if test.models:
            methods = {name: audit.tests[at].models["new"] for name, audit in audits.items()}
            controls = {"none": "old", "recovery": "recovery", "": "retraining"}
            panels[test.name] = methods | {
                f"control: {plots.ROLES[role]}": test.models[role]
                for twin, role in controls.items()
                if twin not in methods
            }
    return panels
