"""What `bench speed` and `bench scale` leave in their folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from fedunlearn.errors import InputError
from fedunlearn.files import write_text
from fedunlearn.results.files import RESULTS_FILE, results_folder
from fedunlearn.speed.timing import hardware
from fedunlearn.versions import library_versions

Rows = Sequence[Mapping[str, Any]]


def folder_for(suite: str, out: str) -> Path:
    """Refuses one that has other results."""
    path = results_folder(out) / RESULTS_FILE
    if path.exists() and f'"suite": "{suite}"' not in path.read_text(errors="replace"):
        raise InputError(f"{path.parent} has other results. Choose another --out.")
    return path.parent


def write_measurements(
    suite: str, config: Mapping[str, Any], grids: Mapping[str, Rows], **summary: object
) -> str:
    """Return them as Markdown."""
    folder = folder_for(suite, config["out"])
    rows = [{"grid": name, **row} for name, own in grids.items() for row in own]
    content = {"suite": suite, "config": config, "hardware": hardware(), **summary, "rows": rows}
    tables = [
        tabulate(own, {key: key.replace("_", " ") for key in own[0]}, "pipe", floatfmt=".4g")
        for own in grids.values()
    ]
    facts = [f"{key.replace('_', ' ')}: {value}" for key, value in summary.items()]
    text = "\n\n".join([*tables, *facts, f"On {hardware()}."]) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "tables.md", text)
    content["versions"] = library_versions()
    write_text(folder / RESULTS_FILE, json.dumps(content, indent=2) + "\n")
    return text
