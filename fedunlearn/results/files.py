"""The folder of results."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedunlearn.errors import InputError
from fedunlearn.files import write_text
from fedunlearn.results.markup import Table
from fedunlearn.results.table import legend, summary
from fedunlearn.settings import ExperimentSettings
from fedunlearn.versions import library_versions

RESULTS_FILE, PLOT_FILE, LATEX = "results.json", "tradeoff.png", "tables.tex"


def results_folder(out: str) -> Path:
    """A folder that cannot be written is refused at once."""
    folder = Path(out).expanduser().absolute()
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"cannot write results to {folder}: {error.strerror}. Choose another 'out'."
        ) from None
    return folder


class Results:
    """An experiment's rows and failures so far."""

    def __init__(self, settings: ExperimentSettings, options: Mapping[str, Any]) -> None:
        self.rows: list[dict[str, Any]] = []
        self.failures: list[dict[str, Any]] = []
        self.folder = results_folder(settings.out)
        self._head = {"config": settings.as_json(), "options": options}

    def save(self) -> None:
        # matplotlib takes a second to import, which no other task should wait for.
        from fedunlearn.report.rendering import PAGE
        from fedunlearn.results.page import experiment_page
        from fedunlearn.results.plot import plot_tradeoff

        content = self._head | {
            "versions": library_versions(),
            "rows": self.rows,
            "failures": self.failures,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text(
            self.folder / RESULTS_FILE, json.dumps(content, indent=2, allow_nan=False) + "\n"
        )
        table = Table("Results", summary(self.rows), legend(self.rows) if self.rows else [])
        write_text(self.folder / LATEX, table.latex("results"))
        plot_tradeoff(self.rows).savefig(self.folder / PLOT_FILE)
        write_text(self.folder / PAGE, experiment_page(content))
