"""Making a store, and all that can be asked of one."""

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Any, Unpack

from fedunlearn.api.calls import (
    AnyPath,
    Deployment,
    Given,
    Names,
    What,
    absolute,
    as_list,
    request_file,
    run_task,
)
from fedunlearn.api.holds_model import HoldsModel
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.integrity import Replay, Verification, alterations, why_no_replay
from fedunlearn.store.manifest import read_manifest, read_trained
from fedunlearn.store.plan import Plan
from fedunlearn.store.status import Status
from fedunlearn.tables.columns import Columns

if TYPE_CHECKING:
    from fedunlearn.member.copy import Copy
    from fedunlearn.report.content import Report
    from fedunlearn.tables.report import CheckReport


class How(What, total=False):
    """The options of a request. Without `audit`, one that is pending keeps its own choice."""

    at: Names
    again: int | None
    queue: bool
    method: str
    settings: Given
    without: Names
    audit: bool | None
    reference: str
    received: date | str


def check(
    federation: AnyPath | Deployment, *, columns: Columns | None = None, settings: Given = None
) -> "CheckReport":
    """Read every client's tables. What is wrong with them is in `problems`, and not raised."""
    from fedunlearn.tables.report import CheckReport

    return CheckReport.model_validate(run_task("check", federation, None, columns, settings))


def train(
    federation: AnyPath | Deployment,
    store: AnyPath,
    *,
    columns: Columns | None = None,
    settings: Given = None,
    resume: bool = False,
    without: Names = (),
) -> "Store":
    """Train a model into a new store or, with `resume`, into one whose training was cut off."""
    path = absolute(store)
    run_task("train", federation, path, columns, settings, resume=resume, without=as_list(without))
    return Store(store)


class Store(HoldsModel):
    """A trained model and its ledger. Every call reads the store as it is then.

    Args:
        federation: where the clients are, if they have moved.
        columns: what new exports need said about their columns.

    Once a request is served, the store remembers both.
    """

    def __init__(
        self,
        path: AnyPath,
        *,
        federation: AnyPath | Deployment | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.path = absolute(path)
        self._federation, self._columns = federation, columns or Columns()
        read_manifest(self.path)

    def status(self) -> Status:
        return Status.of(self.path, read_manifest(self.path))

    def plan(self, clients: Names = (), **how: Unpack[How]) -> Plan:
        """Say what `forget`, or without clients `resume`, would do. Nothing is changed."""
        return Plan.model_validate(self._request("plan", clients, **how))

    def forget(self, clients: Names = (), **how: Unpack[How]) -> Status:
        """Take clients, or a part of those `at`, out of the model: by default, exactly."""
        if not ((names := as_list(clients)) or how.get("at") or how.get("again") is not None):
            raise InputError("name at least one client to forget, or one `at` which to erase")
        self._request("forget", names, **how)
        return self.status()

    def resume(self, **how: Unpack[How]) -> Status:
        """Serve the requests that are pending, or send the model to members that have missed it."""
        self._request("forget", (), **how)
        return self.status()

    def plan_update(self, add: Names = (), *, settings: Given = None, without: Names = ()) -> Plan:
        """Say what `update` would do. Nothing is changed."""
        return Plan.model_validate(self._update("plan-update", add, settings, without))

    def update(self, add: Names = (), *, settings: Given = None, without: Names = ()) -> Status:
        """Train anew on the members' current tables, and on those of the members to `add`."""
        self._update("update", add, settings, without)
        return self.status()

    def verify(
        self, *, replay: bool = True, head: str | None = None, settings: Given = None
    ) -> Verification:
        """What is wrong is in the result, and not raised. `head` is a hash from an earlier day."""
        from fedunlearn.settings import ReplaySettings

        ReplaySettings.parse(settings or {})
        manifest = read_trained(self.path)
        problems = alterations(self.path, manifest, head)
        if problems or not replay:
            why = "the store is altered." if problems else "that was not asked for."
            found = Replay(outcome="not replayed", detail=why)
        else:
            found = why_no_replay(manifest) or self._replay(settings)
            manifest = read_manifest(self.path)
        entries = len(manifest.ledger)
        return Verification(
            problems=problems, replay=found, entries=entries, known_head=head, head=manifest.head
        )

    def report(self, out: AnyPath, requests: Iterable[int] = ()) -> "Report":
        """Write `report.html` and `report.json` into `out`, for these `requests` or for all."""
        from fedunlearn.report.writing import write_report

        if (folder := absolute(out)).is_relative_to(self.path):
            raise InputError(f"{folder} is in the store. Name a folder outside it.")
        if problems := alterations(self.path, read_trained(self.path)):
            raise FedunlearnError(f"{self.path} is altered, and so is no evidence: {problems[0]}")
        return write_report(self.path, folder, list(requests))

    def rebind(self, member: str, key: AnyPath, *, settings: Given = None) -> Status:
        """Bind a member to the public key in this file, and send its machine the model."""
        given = {"members": [member], "key": str(absolute(key))}
        run_task("rebind", self._place(), self.path, None, settings, **given)
        return self.status()

    def _request(
        self,
        task: str,
        clients: Names,
        *,
        at: Names = (),
        nodes: AnyPath | None = None,
        edges: AnyPath | None = None,
        features: AnyPath | None = None,
        again: int | None = None,
        queue: bool = False,
        method: str = "",
        settings: Given = None,
        without: Names = (),
        audit: bool | None = None,
        reference: str = "",
        received: date | str = "",
    ) -> Any:
        who: dict[str, Any] = {"leavers": as_list(clients), "at": as_list(at), "again": again}
        named = request_file(What(nodes=nodes, edges=edges, features=features))
        if bool(named) != bool(who["at"]):
            raise InputError(
                "--at NAME goes with --id, or with one of --nodes, --edges and --features FILE"
            )
        if sum(map(bool, [who["leavers"], named, again is not None])) > 1:
            raise InputError("a request is of one kind. Queue one, and then make the other.")
        who |= {"kind": named[0], "file": str(named[1])} if named else {}
        who |= {"without": as_list(without), "queue": queue}
        how = {"method": method, "audit": audit, "reference": reference, "received": str(received)}
        return run_task(task, self._place(), self.path, self._columns, settings, **who, **how)

    def _update(self, task: str, add: Names, settings: Given, without: Names) -> Any:
        who = {"joiners": as_list(add), "without": as_list(without)}
        return run_task(task, self._place(), self.path, self._columns, settings, **who)

    def _replay(self, settings: Given) -> Replay:
        try:
            return Replay.model_validate(
                run_task("replay", self._place(), self.path, None, settings)
            )
        except FedunlearnError as error:
            return Replay(outcome="cannot replay", detail=str(error))

    def _place(self) -> AnyPath | Deployment:
        known = read_manifest(self.path).for_requests
        return self._federation or known.federation or Deployment(known.superlink)

    def _read(self) -> "Copy":
        from fedunlearn.member.copy import Copy
        from fedunlearn.store.reader import read_model

        manifest, model = read_model(self.path)
        warnings = Status.of(self.path, manifest).warnings
        return Copy(model, manifest.columns.updated(self._columns), warnings)
