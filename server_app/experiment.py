"""The experiment: for each seed, train once, then let every method answer the same request."""

import math
from dataclasses import asdict
from typing import Any

from flwr.serverapp import Grid

from fedunlearn import simulation, training_steps
from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, InputError
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.results.files import Results
from fedunlearn.results.table import format_table
from fedunlearn.scenario import client_names, leaver_names
from fedunlearn.settings import ExperimentSettings
from fedunlearn.steps import Parcel
from fedunlearn.tasks import Task
from fedunlearn.weights import Weights, sha256
from strategies.auditing import Before, audit
from strategies.federation import Call, Federation
from strategies.history import Trained, train_keeping
from strategies.job import Job, check_extensions
from strategies.method import Past, load_method
from strategies.methods.regen import recover
from strategies.request import Request
from strategies.seating import seat_clients
from strategies.stopping import pool_scores


def run_experiment(grid: Grid, task: Task, console: Console) -> None:
    experiment = Experiment(grid, task, console)
    results = experiment.results
    for seed in experiment.settings.seeds:
        experiment.run_seed(seed)
    console.result(format_table(results.rows))
    console.note(f"Results are in {results.folder}")
    if results.failures:
        failures = [f"{f['method']}, seed {f['seed']}: {f['error']}" for f in results.failures]
        raise DivergedError(f"no result for {'; '.join(failures)}. Try a lower rate.")


def rehearse_experiment(grid: Grid, task: Task, console: Console) -> None:
    """Do all that comes before training, so that a mistake is found before Ray starts."""
    experiment = Experiment(grid, task, console)
    experiment.set_up(experiment.settings.seeds[0])


class Experiment:
    def __init__(self, grid: Grid, task: Task, console: Console) -> None:
        self.settings = settings = ExperimentSettings.parse(task.settings)
        check_extensions(settings)
        loaded = {
            name: load_method(name, settings) for name in (*settings.methods, *settings.options)
        }
        self.methods = {name: loaded[name] for name in settings.methods}
        options = {
            name: settings.options_of(name, m.options).as_json() for name, m in loaded.items()
        }
        self.results = Results(settings, {name: own for name, own in options.items() if own})
        seats = seat_clients(grid, client_names(settings), settings.timeout)
        self.federation = Federation(grid, seats, settings.timeout, console)
        self.console = console

    def set_up(self, seed: int) -> tuple[Job, Request]:
        """Have the clients load and warm up, and refuse a graph that cannot give results."""
        self.federation.seed = seed
        request = Request(client_names(self.settings), leaver_names(self.settings, seed))
        steps = [step.name for method in self.methods.values() for step in method.steps]
        order = Parcel(values={"steps": steps})
        replies = self.federation.ask(Call(training_steps.describe, request.members, order))
        for group, clients, part in (
            ("leavers", request.leavers, "train"),
            ("remaining clients", request.remaining, "train"),
            ("remaining clients", request.remaining, "val"),
            ("remaining clients", request.remaining, "test"),
        ):
            if not any(replies[name].values["nodes"][part] for name in clients):
                raise InputError(
                    f"{self.settings.dataset} has too few labelled nodes: with seed {seed}, "
                    f"the {group} have no '{part}' nodes."
                )
        shape = replies[request.members[0]].values["shape"]
        sizes = {name: reply.values["nodes"]["train"] for name, reply in replies.items()}
        return Job(self.federation, self.settings, **shape, training_nodes=sizes), request

    def run_seed(self, seed: int) -> None:
        job, request = self.set_up(seed)
        self.console.stage = f"seed {seed}"
        needs = [kind for method in self.methods.values() for kind in method.needs]
        try:
            trained = train_keeping(job, request.members, needs)
        except DivergedError as error:
            raise DivergedError(f"training, seed {seed}: {error}. Try a lower rate.") from None
        served = []
        for name in self.methods:
            self.console.stage = f"seed {seed}, {name}"
            try:
                row, model = self._run_method(name, job, request, trained)
            except DivergedError as error:
                self.results.failures.append({"seed": seed, "method": name, "error": str(error)})
                self.console.note(f"{self.console.stage}: failed")
            else:
                served.append((row, model))
                self.console.note(f"{self.console.stage}: done in {row['seconds']:.1f} s")
        if self.settings.audit and served:
            self._audit(job, request, trained.model, served)
        self.results.rows += [row for row, _ in served]
        self.results.save()

    def _audit(
        self, job: Job, request: Request, old: Weights, served: list[tuple[dict[str, Any], Weights]]
    ) -> None:
        self.console.stage = f"seed {self.federation.seed}, audit"
        before = Before(old, recover(job, request, old))
        audits = audit(job, request, before, [model for _, model in served])
        for (row, _), found in zip(served, audits, strict=True):
            row |= {"verdict": found.verdict, "membership_auc": found.membership_auc}
            row["audit"] = found.model_dump(mode="json")

    def _run_method(
        self, name: str, job: Job, request: Request, trained: Trained
    ) -> tuple[dict[str, Any], Weights]:
        method = self.methods[name]
        past = Past(trained.model, trained.kept(method.needs))
        with self.federation.meter() as cost:
            outcome = method.run(job, request, past)
        schema = {
            "backbone": job.settings.backbone,
            "features": job.features,
            "classes": job.classes,
        }
        row = {
            "dataset": dataset_label(self.settings.dataset),
            "seed": self.federation.seed,
            "method": name,
            "guarantee": method.guarantee,
            **self._score(outcome.model, request),
            **asdict(trained.cost if name == "none" else cost),
            "prepare_seconds": math.fsum(trained.seconds[kind] for kind in past.kept),
            "model_sha256": sha256(outcome.model, schema),
            **outcome.details,
        }
        return row, outcome.model

    def _score(self, model: Weights, request: Request) -> dict[str, float | None]:
        """`asr` is None where every test node is of the target class."""
        call = Call(simulation.test_with_backdoor, request.remaining, Parcel({"model": model}))
        replies = self.federation.ask(call).values()
        pooled = {
            figure: pool_scores(reply.values[figure] for reply in replies)["accuracy"]
            for figure in ("accuracy", "asr")
        }
        return {figure: None if math.isnan(value) else value for figure, value in pooled.items()}
