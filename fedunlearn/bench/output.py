"""The files that a suite leaves in its folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fedunlearn.bench.plots import plots_of
from fedunlearn.bench.points import flatten
from fedunlearn.bench.suite import Suite
from fedunlearn.bench.tables import Cell, axis_field, details, for_a_paper, notes_on, overview
from fedunlearn.errors import InputError
from fedunlearn.files import write_text
from fedunlearn.results.figures import Row
from fedunlearn.results.files import LATEX, RESULTS_FILE
from fedunlearn.results.markup import markdown_text
from fedunlearn.tables.writing import as_text, write_csv
from fedunlearn.versions import library_versions

CSV, MARKDOWN = "results.csv", "tables.md"


def earlier_plots(folder: Path) -> list[Path]:
    """Those of the last call. Results that `runs/` could not give again are never replaced."""
    try:
        return [
            folder / Path(name).name
            for name in json.loads((folder / RESULTS_FILE).read_bytes())["plots"]
        ]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{folder} has a {RESULTS_FILE} that is no suite's. Choose another --out."
        ) from None


def write_results(folder: Path, suite: Suite, grids: Mapping[str, Sequence[Cell]]) -> str:
    """Return the overview of each grid, in Markdown."""
    folder.mkdir(parents=True, exist_ok=True)
    for plot in earlier_plots(folder):
        plot.unlink(missing_ok=True)
    tables, latex, plots = [], [], []
    for name, cells in grids.items():
        content = suite.grids[name].title, cells, notes_on(cells, suite.changed)
        tables += [overview(*content), details(*content)]
        latex += [for_a_paper(*content).latex(name), tables[-1].latex(f"{name}-details")]
        for number, figure in enumerate(plots_of(*content), start=1):
            plots.append(f"{name}.{number}.png" if number > 1 else f"{name}.png")
            figure.savefig(folder / plots[-1])
    heading = f"# {markdown_text(suite.title)}\n"
    write_text(folder / MARKDOWN, "\n".join([heading, *(table.markdown() for table in tables)]))
    write_text(folder / LATEX, "\n".join(latex))
    _write_rows(folder, suite, grids, plots)
    return "\n".join(table.markdown() for table in tables[::2])


def _write_rows(
    folder: Path, suite: Suite, grids: Mapping[str, Sequence[Cell]], plots: list[str]
) -> None:
    rows = [
        {"grid": name, **{axis_field(k): v for k, v in cell.point.varied.items()}, **row}
        for name, cells in grids.items()
        for cell in cells
        for row in cell.rows
    ]
    settings = {
        name: [flatten(cell.point.settings) for cell in cells] for name, cells in grids.items()
    }
    content = {
        "suite": suite.name,
        "config": _common([own for listed in settings.values() for own in listed]),
        "grids": {name: _common(listed) for name, listed in settings.items()},
        "engine": suite.engine,
        "plots": plots,
        "versions": library_versions(),
        "rows": rows,
        "failures": [row for row in rows if "error" in row],
    }
    write_text(folder / RESULTS_FILE, json.dumps(content, indent=2, allow_nan=False) + "\n")
    _write_csv(folder / CSV, rows)


def _common(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    shared = {k: v for k, v in settings[0].items() if all(own.get(k) == v for own in settings)}
    return {key: value for key, value in shared.items() if key != "out"}


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    def cell(value: object) -> object:
        text = json.dumps(value) if isinstance(value, dict | list) else value
        return as_text(text) if isinstance(text, str) else text

    header = list(dict.fromkeys(key for row in rows for key in row))
    write_csv(
        path, list(map(as_text, header)), ([cell(row.get(k)) for k in header] for row in rows)
    )
