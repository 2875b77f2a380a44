"""The tasks `plan` and `forget`."""

from pathlib import Path
from typing import Any

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.ledger import Served, unserved
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.reader import read_histories, read_model
from fedunlearn.store.tensors import Histories, Model
from fedunlearn.store.writer import writing
from fedunlearn.tasks import Task
from server_app.members import Members
from server_app.requests import Work, decide
from strategies.method import Past


def run_plan(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    forgetting = Forgetting(grid, task, console)
    plan = forgetting.work.plan
    problems = forgetting.foresee() if plan.leavers else []
    return plan.model_dump() | {"problems": problems}


def run_forget(grid: Grid, task: Task, console: Console) -> None:
    with writing(Path(task.store)) as writer:
        forgetting = Forgetting(grid, task, console)
        if not forgetting.work.entries:
            return
        try:
            writer.commit(forgetting.recorded())
        except OSError as error:
            raise FedunlearnError(f"{error}\nNothing is forgotten. Ask again.") from None
        try:
            writer.land(*forgetting.serve())
        except (FedunlearnError, OSError) as error:
            kind = type(error) if isinstance(error, FedunlearnError) else FedunlearnError
            raise kind(
                f"{error}\nThe request is recorded, and pending. Finish it with `forget --resume`."
            ) from None


class Forgetting:
    """Building one changes nothing, and refuses a request that could never be served."""

    def __init__(self, grid: Grid, task: Task, console: Console) -> None:
        store, self._federation = Path(task.store), task.federation
        self._manifest, self._old = read_model(store)
        self._histories = read_histories(store, self._manifest)
        self.work: Work = decide(self._manifest, task.given, self._histories)
        columns = self._manifest.columns.updated(task.given.columns)
        self._members = Members(grid, self._manifest.clients, self.work.settings, columns, console)
        if self.work.entries and not Path(task.federation).is_dir():
            raise InputError(
                f"the clients' folders are no longer in {task.federation}. "
                "Say where they are with --federation."
            )
        if self.work.entries and self.work.method.asks_leavers:
            self._require_leavers()

    def recorded(self) -> Manifest:
        changes = {"federation": self._federation, "columns": self._members.columns}
        manifest = self._manifest.model_copy(update=changes)
        known = [entry.content() for entry in unserved(manifest.ledger)]
        for entry in self.work.entries:
            if entry.content() not in known:
                manifest = manifest.adding(entry)
        return manifest

    def foresee(self) -> list[str]:
        """What is wrong with the remaining clients' tables."""
        remaining = self.work.request.remaining
        if self.work.plan.guarantee == "exact":
            return self._members.survey(remaining)[1].findings.problems
        try:
            self._members.job_as_before(self._old.schema, remaining)
        except InputError as error:
            return [str(error)]
        return []

    def serve(self) -> tuple[Served, Model, Histories]:
        work, members, remaining = self.work, self._members, self.work.request.remaining
        with members.federation.meter() as cost:
            if work.plan.guarantee == "exact":
                # Nothing old is handed over, so no method can leak it: not even the schema.
                _, agreement = members.survey(remaining)
                schema, job, past = agreement.schema, members.job_on(agreement), Past({}, {})
            else:
                schema, past = self._old.schema, Past(self._old.weights, self._histories)
                job = members.job_as_before(schema, remaining)
            outcome = work.method.run(job, work.request, past)
        model = Model(outcome.model, work.settings.backbone, schema)
        entry = Served(
            **members.describe(model, remaining, cost),
            requests=[entry.id for entry in work.entries],
            method=work.plan.method,
            guarantee=work.plan.guarantee,
            details=dict(outcome.details),
        )
        still_kept = {
            name: {owner: own for owner, own in records.items() if owner not in work.plan.leavers}
            for name, records in past.kept.items()
        }
        return entry, model, still_kept

    def _require_leavers(self) -> None:
        try:
            self._members.job_as_before(self._old.schema, self.work.request.leavers)
        except FedunlearnError as error:
            raise type(error)(
                f"{error}\n'{self.work.plan.method}' needs the leavers to take part. "
                "The default method does not, and is exact."
            ) from None
