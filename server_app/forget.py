"""The tasks `forget` and `update`, and the plan of each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError, InputError, with_remedy
from fedunlearn.steps import Parcel
from fedunlearn.store.reader import read_histories, read_model
from fedunlearn.store.standing import unserved
from fedunlearn.store.writer import Writer, writing
from fedunlearn.tables.agreement import NO_SUCH_COLUMN, absent_columns
from fedunlearn.tables.spelling import column_key
from fedunlearn.tasks import Task
from server_app import erasures
from server_app.copies import send_copies
from server_app.members import Members, require_folders, seating_of
from server_app.membership import notes_on_members
from server_app.refusals import default_method
from server_app.requests import Filed, Work, decide
from server_app.service import Service

COPIES = "The remaining members' copies will be replaced. A leaver's own is out of reach."
QUEUED = "For now it will only be recorded. All of this happens at `forget --resume`."
NOTHING_WAITS = "no request is waiting, and the ledger's finished ones cannot be changed."
WITHOUT = "--without NAME leaves out a member that cannot be reached."
PENDING = (
    "The request is recorded, and pending. Finish it with `forget --resume`; add --without NAME "
    "to go on without a member that cannot take part."
)
NOT_UPDATED = "The store has its old model. Mend the cause, and repeat the command."
REVEALING = (
    "'{}' sends the server updates that are made from the erased data, and can show it. The "
    "default method does not."
)


def run_plan(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    forgetting = Forgetting(grid, task, console)
    found = forgetting.foresee()
    return forgetting.work.plan.model_dump() | found | {"changed": forgetting.service.changed}


def run_forget(grid: Grid, task: Task, console: Console) -> None:
    with writing(Path(task.store)) as writer:
        forgetting = Forgetting(grid, task, console)
        with with_remedy("Nothing is forgotten. Ask again."):
            forgetting.file()
            forgetting.record(writer)
        if task.given.queue:
            return
        with with_remedy(PENDING if forgetting.work.entries else WITHOUT):
            forgetting.collect()
        if forgetting.work.entries:
            with with_remedy(PENDING):
                forgetting.record(writer)
                forgetting.service.run(writer)
        elif task.given.reference or task.given.received:
            raise InputError(NOTHING_WAITS)
        elif late := forgetting.late_members():
            with with_remedy(WITHOUT):
                send_copies(grid, writer, late, forgetting.work.settings, console)


def run_update(grid: Grid, task: Task, console: Console) -> None:
    with writing(Path(task.store)) as writer, with_remedy(NOT_UPDATED):
        forgetting = Forgetting(grid, task, console)
        forgetting.collect()
        forgetting.record(writer)
        forgetting.service.run(writer)


class Forgetting:
    """Building one changes nothing, and refuses a request that could never be served."""

    def __init__(self, grid: Grid, task: Task, console: Console) -> None:
        store, self._task, self._console = Path(task.store), task, console
        self._manifest, self._old = read_model(store)
        self._histories = read_histories(store, self._manifest)
        self.work: Work = decide(self._manifest, task, self._histories, Filed())
        work, self._filed, self._notes = self.work, Filed(), list[str]()
        self._leavers: dict[str, Parcel] = {}
        seating = seating_of(grid, task, self._manifest, work.settings)
        self._members = Members(grid, seating, work.settings, work.columns, console)
        self._use_marks()
        if not (work.plan.has_work or task.given.at):
            return
        require_folders(task, work.request.remaining)
        if task.given.at:
            named, self._notes = erasures.read_request(self._members.federation, task.given)
            self._filed = Filed(named)
            self.collect(task.given.at)
        self._check_columns()
        if work.plan.asks_leavers:
            self._leavers = self._require_leavers()

    def late_members(self) -> list[str]:
        """Those that have not confirmed the current model, and are not left out."""
        return [name for name in self._manifest.unconfirmed if name in self.work.plan.remaining]

    def collect(self, clients: Sequence[str] = ()) -> None:
        """Take in the requests that these clients, or all that remain, have filed meanwhile."""
        federation, filed = self._members.federation, self._filed
        found = erasures.unknown_requests(federation, clients or self.work.request.remaining)
        self._filed = Filed(
            filed.named, [*filed.found, *(e for e in found if e not in filed.named)]
        )
        self.work = work = decide(self._manifest, self._task, self._histories, self._filed)
        self._use_marks()
        if work.method.asks_leavers and work.request.holders:
            methods = work.plan.method, default_method(work.settings)
            erasures.require_erased_data(federation, work.request.holders, *methods)
        if found and not clients:
            self._check_columns()

    def file(self) -> None:
        if clients := self._task.given.at:
            erasures.file_request(self._members.federation, clients)
        for note in self._notes:
            self._console.note(f"note: {note}")

    def record(self, writer: Writer) -> None:
        manifest = writer.manifest
        known = [entry.content() for entry in unserved(manifest.ledger)]
        for entry in self.work.entries:
            if entry.content() not in known:
                manifest = manifest.adding(entry)
        if manifest is not writer.manifest:
            writer.commit(manifest)

    def foresee(self) -> dict[str, list[str]]:
        """The plan's `problems` and `notes`, from the remaining clients."""
        members, remaining = self._members, self.work.request.remaining
        try:
            members.require_online(remaining)
            self.collect()
            work, late = self.work, ", ".join(self.late_members())
            if not work.plan.has_work:
                return {"notes": [f"The current model will be sent to {late}."] * bool(late)}
            notes = (
                self._notes
                + [QUEUED] * self._task.given.queue
                + ([] if self._task.federation else [COPIES])
            )
            notes += notes_on_members(self._manifest, self._task, work.plan)
            if work.plan.guarantee == "approximate":
                members.job_as_before(self._old.schema, remaining)
                reveals = work.method.asks_leavers and bool(work.request.holders)
                return {"notes": notes + [REVEALING.format(work.plan.method)] * reveals}
            agreement = self.service.agree()
        except FedunlearnError as error:
            return {"problems": [str(error)]}
        problems = agreement.findings.problems
        return (
            {"problems": problems}
            if problems
            else {"notes": notes + self.service.changes(agreement)}
        )

    @property
    def service(self) -> Service:
        stored = self._manifest, self._old, self._histories
        return Service(self.work, self._members, *stored, self._leavers)

    def _use_marks(self) -> None:
        """A leaver is read as the old model knows it."""
        plan = self.work.plan
        staying = [erasure for erasure in plan.erasures if erasure.client not in plan.leavers]
        self._members.federation.marks = self._manifest.marks(staying)

    def _check_columns(self) -> None:
        """Other ids would undo erasures, and a mistyped --ignore-column leave the column in."""
        now, then = self.work.columns.keyed().id, self._manifest.id_columns
        renamed = [name for name in self.work.request.remaining if then.get(name, now) != now]
        erasures.require_same_ids(self._members.federation, renamed)
        names, known = self._task.given.columns.named, self._manifest.columns.only or ()
        if new := [name for name in names if column_key(name) not in known]:
            surveys, _ = self._members.survey(self.work.request.remaining)
            if unknown := absent_columns(surveys, new):
                raise InputError(NO_SUCH_COLUMN.format(unknown[0]))

    def _require_leavers(self) -> dict[str, Parcel]:
        work = self.work
        if work.method.asks_leavers:
            remedy = (
                f"'{work.plan.method}' needs the leavers to take part. "
                f"--method {default_method(work.settings)} does not, and is exact."
            )
        else:
            remedy = "An audit needs the leavers to take part, and `forget --no-audit` does not."
        with with_remedy(f"Nothing is changed. {remedy}"):
            replies = self._members.require_leavers(self._old.schema, work.request.leavers)
            if work.method.asks_leavers and not any(r.values["examples"] for r in replies.values()):
                raise InputError(f"{', '.join(replies)}: no labelled nodes to train on.")
        return replies
