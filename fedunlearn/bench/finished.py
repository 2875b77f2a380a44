"""The rows that are done, each in a file whose name covers all that decided it."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fedunlearn.bench.imports import files_behind
from fedunlearn.files import write_text
from fedunlearn.settings import ExperimentSettings
from fedunlearn.versions import library_versions

FOLDER = "runs"
_NO_EFFECT = {"methods", "seeds", "out", "timeout"}


class Finished:
    """Nothing here is replaced, so a call with other settings loses no earlier work."""

    def __init__(self, out: Path, engine: str) -> None:
        self._platform = [engine, library_versions(), version("torch-geometric")]
        self._folder, self._file_hash = out / FOLDER, cache(_file_hash)
        self._files_behind = cache(files_behind)

    def key(self, settings: ExperimentSettings, method: str, seed: int) -> str:
        """It changes with our code, and with a user's own graph, modules and what they import."""
        modules = [
            n.split(":")[0] for n in (method, settings.backbone, settings.trainer) if ":" in n
        ]
        files = sorted({file for module in modules for file in self._files_behind(module)})
        hashes = [self._file_hash(file) for file in (settings.dataset, *files)]
        deciding = [settings.model_dump_json(exclude=_NO_EFFECT), method, seed, hashes]
        return hashlib.sha256(json.dumps([*deciding, self._platform]).encode()).hexdigest()[:32]

    def get(self, key: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads((self._folder / f"{key}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, row: dict[str, Any]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_text(self._folder / f"{key}.json", json.dumps(row))


def _file_hash(name: str) -> str:
    if not (path := Path(name).expanduser()).is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
