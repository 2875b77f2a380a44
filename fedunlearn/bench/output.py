"""The files that a suite leaves in its folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fedunlearn.bench.plots import plots_of
from fedunlearn.bench.suite import Suite
from fedunlearn.bench.tables import Cell, axis_field, details, markdown_text, overview
from fedunlearn.files import write_text
from fedunlearn.results.files import RESULTS_FILE
from fedunlearn.results.table import Row
from fedunlearn.tables.writing import as_text, write_csv
from fedunlearn.versions import library_versions

CSV, MARKDOWN, LATEX = "results.csv", "tables.md", "tables.tex"


def write_results(folder: Path, suite: Suite, grids: Mapping[str, Sequence[Cell]]) -> str:
    """Return the overview of each grid, in Markdown."""
    rows = [
        {"grid": name, **{axis_field(k): v for k, v in cell.point.varied.items()}, **row}
        for name, cells in grids.items()
        for cell in cells
        for row in cell.rows
    ]
    settings = {name: [cell.point.settings for cell in cells] for name, cells in grids.items()}
    content = {
        "suite": suite.name,
        "config": _common([own for listed in settings.values() for own in listed]),
        "grids": {name: _common(listed) for name, listed in settings.items()},
        "versions": library_versions(),
        "rows": rows,
        "failures": [row for row in rows if "error" in row],
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / RESULTS_FILE, json.dumps(content, indent=2, allow_nan=False) + "\n")
    _write_csv(folder / CSV, rows)

    titled = {name: (suite.grids[name].title or suite.title, own) for name, own in grids.items()}
    tables = [make(*own) for own in titled.values() for make in (overview, details)]
    heading = f"# {markdown_text(suite.title)}\n"
    write_text(folder / MARKDOWN, "\n".join([heading, *(table.markdown() for table in tables)]))
    write_text(folder / LATEX, "\n".join(table.latex() for table in tables))
    for name, own in titled.items():
        for number, figure in enumerate(plots_of(*own), start=1):
            figure.savefig(folder / f"{name}{f'.{number}' * (number > 1)}.png")
    return "\n".join(table.markdown() for table in tables[::2])


def _common(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    shared = {k: v for k, v in settings[0].items() if all(own[k] == v for own in settings)}
    return {key: value for key, value in shared.items() if key != "out"}


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    def cell(value: object) -> object:
        text = json.dumps(value) if isinstance(value, dict | list) else value
        return as_text(text) if isinstance(text, str) else text

    header = list(dict.fromkeys(key for row in rows for key in row))
    write_csv(
        path, list(map(as_text, header)), ([cell(row.get(k)) for k in header] for row in rows)
    )
