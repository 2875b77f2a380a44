"""The life cycle in Python. The commands of the same names call this; see `docs/api.md`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_args

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.integrity import Replay, Verification, alterations, why_no_replay
from fedunlearn.store.manifest import COPY, read_manifest, read_trained
from fedunlearn.store.plan import Plan
from fedunlearn.store.status import CurrentModel, Status
from fedunlearn.tables.columns import Columns
from fedunlearn.tasks import Arguments, Task
from fedunlearn.vocabulary import Erasure, PartKind

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from fedunlearn.member.copy import Copy
    from fedunlearn.member.desk import Desk, Filed
    from fedunlearn.prediction import Prediction
    from fedunlearn.report.content import Report
    from fedunlearn.tables.report import CheckReport

__all__ = [
    "Columns",
    "Deployment",
    "FedunlearnError",
    "InputError",
    "State",
    "Store",
    "check",
    "train",
]

AnyPath = str | Path
Given = Mapping[str, Any] | None
Names = str | Iterable[str]


class What(TypedDict, total=False):
    """The file that names what is to be erased. Give one."""

    nodes: AnyPath | None
    edges: AnyPath | None
    features: AnyPath | None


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


@dataclass(frozen=True)
class Deployment:
    """Members on their own machines. `superlink` names a connection in Flower's config."""

    superlink: str
    members: Names = ()


def check(
    federation: AnyPath | Deployment, *, columns: Columns | None = None, settings: Given = None
) -> "CheckReport":
    """Read every client's tables. What is wrong with them is in `problems`, and not raised."""
    from fedunlearn.tables.report import CheckReport

    return CheckReport.model_validate(_run("check", federation, None, columns, settings))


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
    path = _absolute(store)
    _run("train", federation, path, columns, settings, resume=resume, without=_names(without))
    return Store(store)


class _HoldsModel(ABC):
    def predict(self, folder: AnyPath) -> "Prediction":
        """Classify the nodes in a folder of tables. It need not be a member's, or have labels."""
        from fedunlearn.prediction import predict

        held = self._read()
        return predict(held.model, _absolute(folder), held.columns, held.warnings)

    def graph(self, folder: AnyPath) -> "Data":
        """Encode a folder as the model reads it: `x`, `edge_index`, `ids` and `classes`."""
        from fedunlearn.prediction import as_torch_geometric

        held = self._read()
        return as_torch_geometric(held.model, _absolute(folder), held.columns)

    @abstractmethod
    def _read(self) -> "Copy": ...


class State(_HoldsModel):
    """A member's `state` folder, with the model that it was sent last."""

    def __init__(self, path: AnyPath) -> None:
        self.path = _absolute(path)
        if not (self.path / COPY).is_file():
            raise InputError(f"{self.path} has no {COPY}. A member gets one when training ends.")

    def model(self) -> CurrentModel:
        return CurrentModel(path=str(self.path / COPY), sha256=self._read().model.sha256)

    def waiting(self) -> list[Erasure]:
        """The requests that are filed here, and that this copy of the model does not answer."""
        return self._desk().waiting()

    def erase(self, data: AnyPath, *, dry_run: bool = False, **what: Unpack[What]) -> "Filed":
        """File a request for a part of the tables in `data`. The server's `resume` serves it."""
        if not (named := _request_file(what)):
            raise InputError("name a file of nodes, edges or features to erase")
        return self._desk().file(_absolute(data), *named, dry_run=dry_run)

    def _desk(self) -> "Desk":
        from fedunlearn.member.desk import Desk

        return Desk(self.path)

    def _read(self) -> "Copy":
        return self._desk().copy_with_warnings()


class Store(_HoldsModel):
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
        self.path = _absolute(path)
        self._federation, self._columns = federation, columns or Columns()
        read_manifest(self.path)

    def status(self) -> Status:
        return Status.of(self.path, read_manifest(self.path))

    def plan(self, clients: Names = (), **how: Unpack[How]) -> Plan:
        """Say what `forget`, or without clients `resume`, would do. Nothing is changed."""
        return Plan.model_validate(self._request("plan", clients, **how))

    def forget(self, clients: Names = (), **how: Unpack[How]) -> Status:
        """Take clients, or a part of those `at`, out of the model: by default, exactly."""
        if not ((names := _names(clients)) or how.get("at") or how.get("again") is not None):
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

    def report(self, out: AnyPath) -> "Report":
        """Write `report.html` and `report.json` into the folder `out`."""
        from fedunlearn.report.pages import write_report

        if (folder := _absolute(out)).is_relative_to(self.path):
            raise InputError(f"{folder} is in the store. Name a folder outside it.")
        if problems := alterations(self.path, read_trained(self.path)):
            raise FedunlearnError(f"{self.path} is altered, and so is no evidence: {problems[0]}")
        return write_report(self.path, folder)

    def rebind(self, member: str, key: AnyPath, *, settings: Given = None) -> Status:
        """Bind a member to the public key in this file, and send its machine the model."""
        given = {"members": [member], "key": str(_absolute(key))}
        _run("rebind", self._place(), self.path, None, settings, **given)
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
        who: dict[str, Any] = {"leavers": _names(clients), "at": _names(at), "again": again}
        named = _request_file(What(nodes=nodes, edges=edges, features=features))
        if bool(named) != bool(who["at"]):
            raise InputError("--at NAME goes with one of --nodes, --edges and --features FILE")
        if sum(map(bool, [who["leavers"], named, again is not None])) > 1:
            raise InputError("a request is of one kind. Queue one, and then make the other.")
        who |= {"kind": named[0], "file": str(named[1])} if named else {}
        who |= {"without": _names(without), "queue": queue}
        how = {"method": method, "audit": audit, "reference": reference, "received": str(received)}
        return _run(task, self._place(), self.path, self._columns, settings, **who, **how)

    def _update(self, task: str, add: Names, settings: Given, without: Names) -> Any:
        who = {"joiners": _names(add), "without": _names(without)}
        return _run(task, self._place(), self.path, self._columns, settings, **who)

    def _replay(self, settings: Given) -> Replay:
        try:
            return Replay.model_validate(_run("replay", self._place(), self.path, None, settings))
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


def _run(
    task: str,
    place: AnyPath | Deployment,
    store: Path | None,
    columns: Columns | None,
    settings: Given,
    **given: Any,
) -> Any:
    # The engines take seconds to import.
    if isinstance(place, Deployment):
        from fedunlearn.engines.superlink import run_deployed as run

        given, where = {"members": _names(place.members)} | given, {"superlink": place.superlink}
    else:
        from fedunlearn.engines.inline import run_inline as run

        where = {"federation": str(_absolute(place))}
    arguments = Arguments(columns=columns or Columns(), settings=dict(settings or {}), **given)
    text = arguments.model_dump_json(exclude_unset=True)
    return run(Task({}, task, store=str(store or ""), arguments=text, **where))


def _request_file(what: What) -> tuple[PartKind, Path] | None:
    given: dict[Any, Any] = {kind: path for kind, path in what.items() if path is not None}
    if len(given) > 1 or not given.keys() <= set(get_args(PartKind)):
        raise InputError("a request has one file: of nodes, edges or features")
    return next(((kind, _absolute(path)) for kind, path in given.items()), None)


def _absolute(path: AnyPath) -> Path:
    return Path(path).expanduser().resolve()


def _names(clients: Names) -> list[str]:
    return list(dict.fromkeys(map(str, [clients] if isinstance(clients, str | Path) else clients)))
