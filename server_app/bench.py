"""The task `bench`: a suite's rows, from as few trainings as its settings allow."""

import time
from dataclasses import dataclass, field

from flwr.serverapp import Grid

from fedunlearn.bench.finished import Finished
from fedunlearn.bench.points import Point
from fedunlearn.bench.suite import Suite
from fedunlearn.bench.tables import Cell
from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError
from fedunlearn.results.files import results_folder
from fedunlearn.settings import ExperimentSettings
from fedunlearn.tasks import Task
from server_app.contest import FIGURES, Contest, Entry, Row, load_methods
from strategies.method import Method

# What training does not read.
_AFTER_TRAINING = ("methods", "seeds", "options", "dp-epsilon", "dp-delta")


@dataclass
class Training:
    """One model, and by their keys the entries that still have to start from it."""

    settings: ExperimentSettings
    seed: int
    label: str
    entries: dict[str, Entry] = field(default_factory=dict)

    def contest(self, grid: Grid, console: Console) -> Contest:
        return Contest(grid, console, self.settings, self.seed, list(self.entries.values()))


def run_bench(grid: Grid, task: Task, console: Console) -> None:
    # matplotlib takes a second to import, which no other task should wait for.
    from fedunlearn.bench.output import earlier_plots, write_results

    suite = Suite.model_validate_json(task.arguments)
    earlier_plots(folder := results_folder(suite.out))  # refuses a folder of other results
    bench = Bench(Finished(folder, suite.engine))
    keys = {name: list(map(bench.enter, own.points)) for name, own in suite.grids.items()}
    bench.run(grid, console)
    grids = {
        name: [
            Cell(point, [bench.rows[key] for key in own])
            for point, own in zip(suite.grids[name].points, keys[name], strict=True)
        ]
        for name in suite.grids
    }
    console.result(write_results(folder, suite, grids))
    console.note(f"Results are in {folder}")
    if failed := [row for row in bench.rows.values() if "error" in row]:
        names = ", ".join(dict.fromkeys(row["method"] for row in failed))
        raise FedunlearnError(
            f"{len(failed)} of {len(bench.rows)} runs failed, of {names}. The same command tries "
            f"those again. The first: {failed[0]['error']}"
        )


def _as_read(
    name: str, method: Method, settings: ExperimentSettings, trained_with: ExperimentSettings
) -> ExperimentSettings:
    """Without what the method cannot read, so that it runs once where only that varies."""
    if method.self_contained:
        options = {key: own for key, own in settings.options.items() if key == name}
        return trained_with.model_copy(update={"options": options})
    options = {key: own for key, own in settings.options.items() if ":" in name or ":" not in key}
    return settings.model_copy(update={"options": options})


class Bench:
    def __init__(self, finished: Finished) -> None:
        self.rows: dict[str, Row] = {}
        self._finished = finished
        self._waiting: dict[tuple[str, int], Training] = {}

    def enter(self, point: Point) -> list[str]:
        """Return the keys of a point's rows. Refuses a method that cannot run with its settings."""
        settings = ExperimentSettings.parse(point.settings)
        methods, keys = load_methods(settings), []
        plain = {key: value for key, value in point.settings.items() if key not in _AFTER_TRAINING}
        trained_with = ExperimentSettings.parse(plain)
        varied = [f"{key} {value}" for key, value in point.varied.items() if key in plain]
        for seed in settings.seeds:
            for name in settings.methods:
                entry = Entry(
                    name, methods[name], _as_read(name, methods[name], settings, trained_with)
                )
                keys.append(key := self._finished.key(entry.settings, name, seed))
                if row := self._finished.get(key):
                    self.rows[key] = row
                else:
                    new = Training(trained_with, seed, ", ".join([*varied, f"seed {seed}"]))
                    place = trained_with.model_dump_json(), seed
                    self._waiting.setdefault(place, new).entries[key] = entry
        return keys

    def run(self, grid: Grid, console: Console) -> None:
        if self.rows:
            console.note(f"{len(self.rows)} runs are done already.")
        # A graph that cannot be read or dealt out is to be refused now, and not in an hour.
        for training in {settings: own for (settings, _), own in self._waiting.items()}.values():
            training.contest(grid, console)
        started = time.monotonic()
        for done, training in enumerate(self._waiting.values()):
            minutes = f", {(time.monotonic() - started) / 60:.0f} min so far" if done else ""
            console.note(f"Training {done + 1} of {len(self._waiting)}: {training.label}{minutes}")
            try:
                rows = training.contest(grid, console).run()
            except FedunlearnError as error:
                rows = [
                    own.row(training.seed, error=str(error)) for own in training.entries.values()
                ]
            for key, row in zip(training.entries, rows, strict=True):
                if "error" in row:
                    self.rows[key] = row | dict.fromkeys(FIGURES)
                else:
                    self.rows[key] = {name: value for name, value in row.items() if name != "audit"}
                    self._finished.put(key, self.rows[key])
