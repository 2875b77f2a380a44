"""Taking a command's requests in, with all that must be asked of clients before work starts."""

from collections.abc import Sequence
from pathlib import Path

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import InputError, with_remedy
from fedunlearn.steps import Parcel
from fedunlearn.store.reader import read_histories, read_model
from fedunlearn.store.standing import unserved
from fedunlearn.store.writer import Writer
from fedunlearn.tables.agreement import NO_SUCH_COLUMN, absent_columns
from fedunlearn.tables.spelling import column_key
from fedunlearn.tasks import Task
from server_app import erasures
from server_app.members import Members
from server_app.refusals import default_method
from server_app.requests import Filings
from server_app.seats import require_folders, seating_of
from server_app.service import Service
from server_app.work import decide


class Intake:
    """Building one changes nothing, and refuses a request that could never be served.

    Attributes:
        work: as far as the requests are known; `collect` may find more.
        notes: on the file that the command names.
    """

    def __init__(self, grid: Grid, task: Task, console: Console) -> None:
        store, self._task = Path(task.store), task
        self.manifest, self.old = read_model(store)
        self._histories = read_histories(store, self.manifest)
        self._filings, self.notes = Filings(), list[str]()
        self.work = work = decide(self.manifest, task, self._histories, self._filings)
        self._leavers: dict[str, Parcel] = {}
        seating = seating_of(grid, task, self.manifest, work.settings)
        self.members = Members(grid, seating, work.settings, work.columns, console)
        self._use_marks()
        if not (work.plan.has_work or task.given.at):
            return
        require_folders(task, work.request.remaining)
        if task.given.at:
            named, self.notes = erasures.read_request(self.members.federation, task.given)
            self.notes += erasures.other_copies(
                self.members.federation, task.given, work.request.remaining
            )
            self._filings = Filings(named)
            self.collect(task.given.at)
        self._check_columns()
        if work.plan.asks_leavers:
            self._leavers = self._require_leavers()

    def late_members(self) -> list[str]:
        """Those that have not confirmed the current model, and are not left out."""
        return [name for name in self.manifest.unconfirmed if name in self.work.plan.remaining]

    def collect(self, clients: Sequence[str] = ()) -> None:
        """Take in the requests that these clients, or all that remain, have filed meanwhile."""
        federation, filings = self.members.federation, self._filings
        found = erasures.unknown_requests(federation, clients or self.work.request.remaining)
        self._filings = Filings(
            filings.named, [*filings.found, *(e for e in found if e not in filings.named)]
        )
        self.work = work = decide(self.manifest, self._task, self._histories, self._filings)
        self._use_marks()
        if work.method.asks_leavers and work.request.holders:
            methods = work.plan.method, default_method(work.settings)
            erasures.require_erased_data(federation, work.request.holders, *methods)
        if found and not clients:
            self._check_columns()

    def file(self) -> None:
        if clients := self._task.given.at:
            erasures.file_request(self.members.federation, clients)
        self.members.console.notes(self.notes)

    def record(self, writer: Writer) -> None:
        manifest = writer.manifest
        known = [entry.content() for entry in unserved(manifest.ledger)]
        for entry in self.work.entries:
            if entry.content() not in known:
                manifest = manifest.adding(entry)
        if manifest is not writer.manifest:
            writer.commit(manifest)

    @property
    def service(self) -> Service:
        stored = self.manifest, self.old, self._histories
        return Service(self.work, self.members, *stored, self._leavers)

    def _use_marks(self) -> None:
        """A leaver is read as the old model knows it."""
        plan = self.work.plan
        staying = [erasure for erasure in plan.erasures if erasure.client not in plan.leavers]
        self.members.federation.marks = self.manifest.marks(staying)

    def _check_columns(self) -> None:
        """Other ids would undo erasures, and a mistyped --ignore-column leave the column in."""
        now, then = self.work.columns.keyed().id, self.manifest.id_columns
        renamed = [name for name in self.work.request.remaining if then.get(name, now) != now]
        erasures.require_same_ids(self.members.federation, renamed)
        names, known = self._task.given.columns.named, self.manifest.columns.only or ()
        if new := [name for name in names if column_key(name) not in known]:
            surveys, _ = self.members.survey(self.work.request.remaining)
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
            replies = self.members.require_leavers(self.old.schema, work.request.leavers)
            if work.method.asks_leavers and not any(r.values["examples"] for r in replies.values()):
                raise InputError(f"{', '.join(replies)}: no labelled nodes to train on.")
        return replies
