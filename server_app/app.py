"""From a run config to a task."""

import json
import sys
from collections.abc import Callable, Mapping

from flwr.app import ConfigRecord, Context
from flwr.serverapp import Grid, ServerApp

from fedunlearn.console import Console, open_console
from fedunlearn.devices import fix_threads
from fedunlearn.errors import FedunlearnError
from fedunlearn.offline import in_flower_simulation
from fedunlearn.options import choose
from fedunlearn.tasks import RESULT, Task
from server_app.experiment import rehearse_experiment, run_experiment
from server_app.forget import run_forget, run_plan
from server_app.train import run_check, run_train

TASKS: Mapping[str, Callable[[Grid, Task, Console], object]] = {
    "check": run_check,
    "train": run_train,
    "plan": run_plan,
    "forget": run_forget,
    "experiment": run_experiment,
    "rehearse-experiment": rehearse_experiment,
}

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    fix_threads()
    task = Task.read(context.run_config)
    try:
        with open_console(task.console) as console:
            result = TASKS[choose("task", task.task, TASKS)](grid, task, console)
        context.state[RESULT] = ConfigRecord({RESULT: json.dumps(result)})
    except FedunlearnError:
        if in_flower_simulation():
            sys.tracebacklimit = 0  # Flower logs what we raise; the message is all that helps.
        raise
