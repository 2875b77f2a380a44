"""The task `speed`: rounds of federated averaging, ours and the baseline's in turns."""

import io
import math
from statistics import geometric_mean
from typing import Any

import torch
from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.devices import cores
from fedunlearn.graphs.datasets import dataset_label, load_dataset
from fedunlearn.models.gcn import GCN
from fedunlearn.randomness import Dice
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation.clients import score_probes
from fedunlearn.simulation.scenario import cast_leavers
from fedunlearn.speed.settings import SpeedSettings
from fedunlearn.speed.timing import in_turns, on_one_core, seconds_in_products
from fedunlearn.steps import Parcel
from fedunlearn.tasks import Task
from fedunlearn.weights import Weights
from strategies.fedavg import FedAvg
from strategies.federation import Call, Federation
from strategies.seating import seat_clients
from strategies.stopping import pool_scores

ROUNDS_A_TURN = 4


def run_speed(grid: Grid, task: Task, console: Console) -> None:
    from fedunlearn.speed.output import folder_for, write_measurements

    settings, rows = SpeedSettings.parse(task.settings), []
    folder = folder_for("speed", settings.out)
    for experiment in settings.experiments():
        console.note(f"Timing {experiment.dataset}")
        rows.append(_measure(grid, experiment, settings))
    mean = round(geometric_mean(row["times_faster"] for row in rows), 2)
    grids = {"speed": rows}
    console.result(write_measurements("speed", settings.as_json(), grids, geometric_mean=mean))
    console.note(f"Results are in {folder}")


class _Ours:
    """The rounds of any experiment, a few at a time."""

    def __init__(self, training: FedAvg, start: Weights) -> None:
        self._training, self._model, self._turns = training, start, 0

    def turn(self) -> None:
        self._turns += 1
        self._training.title = f"turn {self._turns}"  # for fresh dropout
        self._model = self._training.run(self._model, ROUNDS_A_TURN)

    def accuracy(self) -> float:
        call = Call(score_probes, self._training.clients, Parcel({"model": self._model}))
        replies = self._training.federation.ask(call).values()
        return pool_scores(reply.values["accuracy"] for reply in replies)["accuracy"]


def _measure(grid: Grid, experiment: ExperimentSettings, settings: SpeedSettings) -> dict[str, Any]:
    from fedunlearn.speed.baseline import Baseline, as_data

    seed, steps, rate = settings.seed, experiment.local_steps, experiment.learning_rate
    roles = cast_leavers(graph := load_dataset(experiment.dataset), experiment, seed)
    start = GCN.initial(graph.features.shape[1], experiment.hidden, graph.classes, Dice(seed)(""))
    seats, quiet = seat_clients(grid, list(roles), experiment.timeout), Console(err=io.StringIO())
    briefing = experiment.model_dump_json(by_alias=True)
    federation = Federation(grid, seats, experiment.timeout, quiet, seed, briefing)
    training = FedAvg(federation, list(roles), steps=steps, rate=rate)
    ours, spare = _Ours(training, start), _Ours(training, start)

    def on_one() -> None:
        with on_one_core():
            spare.turn()

    torch.manual_seed(seed)
    clients = [as_data(role.graph, torch.device("cpu")) for role in roles.values()]
    baseline = Baseline(clients, start, steps, rate)
    baseline.pick_threads(cores())
    spare.turn()
    contestants = {
        "baseline": lambda: [baseline.round() for _ in range(ROUNDS_A_TURN)],
        "ours": ours.turn,
        "one_core": on_one,
    }
    seconds = in_turns(contestants, math.ceil(settings.rounds / ROUNDS_A_TURN))
    return {
        "dataset": dataset_label(experiment.dataset),
        **{f"{name}_ms": 1000 * own / ROUNDS_A_TURN for name, own in seconds.items()},
        "baseline_threads": baseline.threads,
        "times_faster": seconds["baseline"] / seconds["ours"],
        "share_in_products": seconds_in_products(on_one) / seconds["one_core"],
        "baseline_accuracy": baseline.accuracy(),
        "accuracy": ours.accuracy(),
    }
