"""The task `experiment`: one contest for each seed."""

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError
from fedunlearn.results.files import Results
from fedunlearn.results.table import format_table
from fedunlearn.settings import ExperimentSettings
from fedunlearn.tasks import Task
from fedunlearn.vocabulary import counted
from server_app.contest import Contest, Entry, load_methods


def run_experiment(grid: Grid, task: Task, console: Console) -> None:
    settings, entries, results = _prepare(task)
    for seed in settings.seeds:
        contest = Contest(grid, console, settings, seed, entries)
        if seed == settings.seeds[0]:
            clients = counted(settings.clients, "client")
            console.note(f"{settings.dataset}, with {clients}. Results will go to {results.folder}")
        for row in contest.run():
            (results.failures if "error" in row else results.rows).append(row)
        results.save()
    console.result(format_table(results.rows))
    console.note(f"Results are in {results.folder}")
    if results.failures:
        failures = [f"{f['method']}, seed {f['seed']}: {f['error']}" for f in results.failures]
        raise FedunlearnError("\n".join(f"no result for {own}" for own in failures))


def rehearse_experiment(grid: Grid, task: Task, console: Console) -> None:
    """Do all that comes before training, so that a mistake is found before Ray starts."""
    settings, entries, _ = _prepare(task)
    Contest(grid, console, settings, settings.seeds[0], entries)


def _prepare(task: Task) -> tuple[ExperimentSettings, list[Entry], Results]:
    settings = ExperimentSettings.parse(task.settings)
    methods = load_methods(settings)
    options = {name: settings.options_of(name, m.options).as_json() for name, m in methods.items()}
    results = Results(settings, {name: own for name, own in options.items() if own})
    return settings, [Entry(name, methods[name], settings) for name in settings.methods], results
