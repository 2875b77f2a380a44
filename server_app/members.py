"""The clients of a federation of tables, as the tasks of the life cycle reach them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from flwr.serverapp import Grid

from fedunlearn import training_steps
from fedunlearn.console import Console
from fedunlearn.errors import InputError
from fedunlearn.settings import StoreSettings
from fedunlearn.steps import Parcel
from fedunlearn.store.tensors import Model
from fedunlearn.tables import holding
from fedunlearn.tables.agreement import Agreement, agree
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.findings import refusal
from fedunlearn.tables.schema import Schema
from fedunlearn.tables.survey import Survey
from fedunlearn.versions import library_versions
from strategies.federation import Call, Cost, Federation, seat_clients
from strategies.job import Job
from strategies.stopping import pool_scores


class Members:
    def __init__(
        self,
        grid: Grid,
        names: Sequence[str],
        settings: StoreSettings,
        columns: Columns,
        console: Console,
    ) -> None:
        self.settings, self.columns = settings, columns
        nodes = seat_clients(grid, names, settings.timeout)
        self.federation = Federation(grid, nodes, settings.timeout, console, settings.seed)

    def survey(self, clients: Sequence[str]) -> tuple[dict[str, Survey], Agreement]:
        self._brief(None)
        replies = self.federation.ask(Call(holding.survey, clients))
        surveys = {name: Survey.model_validate(reply.values) for name, reply in replies.items()}
        return surveys, agree(surveys)

    def job_on(self, agreement: Agreement) -> Job:
        """A job for a new model. It knows only of the clients that were surveyed."""
        if agreement.findings.problems:
            raise refusal(agreement.findings.problems)
        for note in agreement.findings.notes:
            self.federation.console.note(f"note: {note}")
        self._brief(agreement.schema)
        return self._job(agreement.schema, {n: own["train"] for n, own in agreement.parts.items()})

    def job_as_before(self, schema: Schema, clients: Sequence[str]) -> Job:
        """A job on the current model, for which the clients' tables must still fit its schema."""
        self._brief(schema)
        call = Call(training_steps.describe, clients, Parcel(values={"steps": []}))
        sizes = {
            n: reply.values["nodes"]["train"] for n, reply in self.federation.ask(call).items()
        }
        if not any(sizes.values()):
            raise InputError(f"{', '.join(clients)}: no labelled nodes to train on.")
        return self._job(schema, sizes)

    def describe(self, model: Model, clients: Sequence[str], cost: Cost) -> dict[str, Any]:
        """Test a new model, and return what the ledger says of it."""
        call = Call(training_steps.score_test_nodes, clients, Parcel({"model": model.weights}))
        scores = pool_scores(reply.values for reply in self.federation.ask(call).values())
        return {
            "clients": list(clients),
            "sha256": model.sha256,
            "accuracy": None if math.isnan(scores["accuracy"]) else scores["accuracy"],
            "rounds": cost.rounds,
            "seconds": round(cost.seconds, 2),
            "settings": self.settings.as_json(),
            "versions": library_versions(),
        }

    def _job(self, schema: Schema, sizes: Mapping[str, int]) -> Job:
        shape = schema.features, len(schema.classes)
        return Job(self.federation, self.settings, *shape, sizes, bool(schema.categories))

    def _brief(self, schema: Schema | None) -> None:
        backbone, device = self.settings.backbone, self.settings.device
        briefing = holding.Briefing(
            columns=self.columns, backbone=backbone, device=device, agreed=schema
        )
        self.federation.briefing = briefing.model_dump_json()
