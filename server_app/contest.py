"""One seed of an experiment: train once, then let every entry answer the same request."""

import copy
import json
import math
import traceback
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from flwr.serverapp import Grid

from fedunlearn import training_steps
from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, FedunlearnError, InputError
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.personal import mean_over, own_part
from fedunlearn.results.figures import LABELS
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation.clients import count_touched, score_probes
from fedunlearn.simulation.scenario import client_names, leaver_names
from fedunlearn.steps import Parcel
from fedunlearn.vocabulary import Marks
from fedunlearn.weights import Weights, sha256
from strategies.auditing import Before, audit
from strategies.federation import Call, Federation
from strategies.history import WatchedTraining
from strategies.job import Job, check_extensions
from strategies.method import Method, Outcome, Past, find_method, load_method, require_serves
from strategies.recovery import recover
from strategies.request import Request
from strategies.seating import seat_clients
from strategies.stopping import pool_scores

Row = dict[str, Any]

FIGURES = ("accuracy", "asr", "rounds", "seconds", "bytes", "prepare_seconds", "model_sha256")
_RESERVED = frozenset(
    ("grid", "seed", "method", "guarantee", "error", "verdict", "membership_auc")
).union(FIGURES, LABELS, ExperimentSettings.names())


@dataclass(frozen=True)
class Entry:
    """A method, with settings that differ from its contest's only in options and privacy budget."""

    name: str
    method: Method
    settings: ExperimentSettings

    def row(self, seed: int, **figures: object) -> Row:
        dataset, guarantee = dataset_label(self.settings.dataset), self.method.guarantee
        known = {"dataset": dataset, "seed": seed, "method": self.name, "guarantee": guarantee}
        return known | figures


def load_methods(settings: ExperimentSettings) -> dict[str, Method]:
    """Load those that are to run or are given options, and refuse settings that cannot work."""
    check_extensions(settings)
    methods = {name: find_method(name, settings) for name in settings.options}
    for name in settings.methods:
        methods[name] = load_method(name, settings)
        require_serves(name, methods[name], settings.kind)
    return methods


def _details_of(outcome: Outcome) -> Row:
    if taken := sorted(_RESERVED.intersection(outcome.details)):
        raise FedunlearnError(f"a row has '{taken[0]}' already. Rename that one of the details.")
    details: Row = json.loads(json.dumps(dict(outcome.details), allow_nan=False))
    return details


class Contest:
    """Building one has the clients load and warm up, and refuses a graph that gives no results."""

    def __init__(
        self,
        grid: Grid,
        console: Console,
        settings: ExperimentSettings,
        seed: int,
        entries: Sequence[Entry],
    ) -> None:
        self._console, self._settings, self._seed, self._entries = console, settings, seed, entries
        self._request = request = Request(client_names(settings), leaver_names(settings, seed))
        seats = seat_clients(grid, request.members, settings.timeout)
        briefing = settings.model_dump_json(by_alias=True)
        federation = Federation(grid, seats, settings.timeout, console, seed, briefing)

        steps = sorted({step.name for entry in entries for step in entry.method.steps})
        order = Parcel(values={"steps": steps})
        replies = federation.ask(Call(training_steps.describe, request.members, order))
        for group, clients, part in (
            ("leavers", request.leavers, "train"),
            ("remaining clients", request.remaining, "train"),
            ("remaining clients", request.remaining, "val"),
            ("remaining clients", request.remaining, "test"),
        ):
            if clients and not any(replies[name].values["nodes"][part] for name in clients):
                raise InputError(
                    f"{settings.dataset} has too few labelled nodes: with seed {seed}, "
                    f"the {group} have no '{part}' nodes."
                )
        if not request.leavers:
            touched = federation.ask(Call(count_touched, request.members))
            holders = [name for name, reply in touched.items() if reply.values["touched"]]
            if not holders:
                raise InputError(f"with seed {seed}, no client holds any of what is to be erased.")
            self._request = replace(request, holders=holders)
        shape = replies[request.members[0]].values["shape"]
        sizes = {name: reply.values["nodes"]["train"] for name, reply in replies.items()}
        self._job = Job(federation, settings, **shape, training_nodes=sizes)

    def run(self) -> list[Row]:
        """Return a row for each entry. That of one that failed has its `error`, and no figures."""
        self._console.stage = f"seed {self._seed}"
        needs = [kind for entry in self._entries for kind in entry.method.needs]
        try:
            trained = WatchedTraining(self._job, self._request.members, needs)
        except DivergedError as error:
            raise DivergedError(
                f"training, seed {self._seed}: {error}. Try a lower rate."
            ) from None
        rows, served = [], []
        for entry in self._entries:
            self._console.stage = f"seed {self._seed}, {entry.name}"
            try:
                row, model = self._serve(entry, trained)
            except (Exception, SystemExit) as error:  # a user's own method may raise anything
                row = entry.row(self._seed, error=self._explain(error))
                self._console.note(f"{self._console.stage}: failed")
            else:
                served.append((row, model))
                self._console.note(f"{self._console.stage}: done in {row['seconds']:.1f} s")
            rows.append(row)
        if self._settings.audit and served:
            self._audit(trained.model, served)
        return rows

    def _serve(self, entry: Entry, trained: WatchedTraining) -> tuple[Row, Weights]:
        job = replace(self._job, settings=entry.settings)
        job.federation.marks = {}  # a history is of the data before the request
        kept = trained.kept(job, entry.method.needs)
        self._erase()
        # Copies, so that a method that changes them in place spoils no other.
        past = copy.deepcopy(Past(mean_over(trained.model, self._request.remaining), kept.records))
        with job.federation.meter() as cost:
            outcome = entry.method.serve(entry.name, job, self._request, past)
        details = _details_of(outcome)
        model, cost = (
            (trained.model, trained.cost) if entry.name == "none" else (outcome.model, cost)
        )
        schema = {
            "backbone": job.settings.backbone,
            "features": job.features,
            "classes": job.classes,
        }
        figures = self._score(model) | asdict(cost) | {"prepare_seconds": kept.seconds}
        return entry.row(
            self._seed, **figures, model_sha256=sha256(model, schema), **details
        ), model

    def _erase(self) -> None:
        """Any mark tells a simulated client that the request has come."""
        self._job.federation.marks = dict.fromkeys(self._request.holders, Marks())

    def _score(self, model: Weights) -> dict[str, float | None]:
        """A figure is None where no node counts for it, as when all are of the target class."""
        clients = self._request.remaining
        own = {client: Parcel({"model": own_part(model, client)}) for client in clients}
        call = Call(score_probes, clients, personal=own)
        replies = list(self._job.federation.ask(call).values())
        pooled = {
            figure: pool_scores(reply.values[figure] for reply in replies)["accuracy"]
            for figure in replies[0].values
        }
        if "f1" in pooled:  # with one label a node, micro-F1 is the accuracy
            pooled = {"accuracy": pooled["f1"], "asr": math.nan} | pooled
        return {figure: None if math.isnan(value) else value for figure, value in pooled.items()}

    def _audit(self, old: Weights, served: list[tuple[Row, Weights]]) -> None:
        self._console.stage = f"seed {self._seed}, audit"
        self._erase()
        start = mean_over(old, self._request.remaining)
        before = Before(old, recover(self._job, self._request, start))
        audits = audit(self._job, self._request, before, [model for _, model in served])
        for (row, _), found in zip(served, audits, strict=True):
            row |= {"verdict": found.verdict, "membership_auc": found.membership_auc}
            row["audit"] = found.model_dump(mode="json")

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, DivergedError):
            return f"{error}. Try a lower rate"
        if isinstance(error, FedunlearnError):
            return str(error)
        self._console.note(traceback.format_exc())
        return f"{type(error).__name__}: {error}"
