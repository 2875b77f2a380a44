"""From a run config to a task."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from flwr.app import ConfigRecord, Context
from flwr.serverapp import Grid, ServerApp

from fedunlearn.console import Console
from fedunlearn.devices import fix_threads
from fedunlearn.engines.relay import report_to
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.offline import in_flower_process
from fedunlearn.options import choose
from fedunlearn.tasks import RESULT, Task
from server_app.bench import run_bench
from server_app.copies import run_rebind
from server_app.experiment import rehearse_experiment, run_experiment
from server_app.forget import run_forget, run_update
from server_app.plan import run_plan
from server_app.replay import run_replay
from server_app.speed import run_speed
from server_app.train import run_check, run_train

Run = Callable[[Grid, Task, Console], object]
LIFE_CYCLE: Mapping[str, Run] = {
    "check": run_check,
    "train": run_train,
    "plan": run_plan,
    "forget": run_forget,
    "plan-update": run_plan,
    "update": run_update,
    "rebind": run_rebind,
    "replay": run_replay,
}
TASKS: Mapping[str, Run] = {
    **LIFE_CYCLE,
    "bench": run_bench,
    "speed": run_speed,
    "experiment": run_experiment,
    "rehearse-experiment": rehearse_experiment,
}

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    fix_threads()
    task = Task.read(context.run_config)
    try:
        if task.console:
            report_to(Path(task.console), lambda config, out: _run(grid, Task.read(config), out))
        elif task.task in LIFE_CYCLE and not task.arguments:
            _run_as_typed(grid)
        else:
            context.state[RESULT] = ConfigRecord({RESULT: json.dumps(_run(grid, task, Console()))})
    except FedunlearnError:
        if in_flower_process("flwr-simulation", "flwr-serverapp"):
            sys.tracebacklimit = 0  # Flower logs what we raise; the message is all that helps.
        raise


def _run(grid: Grid, task: Task, console: Console) -> object:
    return TASKS[choose("task", task.task, TASKS)](grid, task, console)


def _run_as_typed(grid: Grid) -> None:
    """For `flwr run`. The defaults in pyproject.toml are an experiment's, so they do not count."""
    task, console = Task.read(grid.run.override_config), Console()
    if task.task != "check" and not Path(task.store).is_absolute():
        raise InputError("give 'task' and 'store' in --run-config, the store as an absolute path")
    if result := _run(grid, task, console):
        console.result(json.dumps(result, indent=2))
