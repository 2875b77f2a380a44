"""The life cycle in Python. The commands of the same names call this; see `docs/api.md`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.plan import Plan
from fedunlearn.store.status import Status
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.report import CheckReport
from fedunlearn.tasks import Arguments, Task

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from fedunlearn.prediction import Prediction

__all__ = ["Columns", "FedunlearnError", "InputError", "Store", "check", "train"]

AnyPath = str | Path
Given = Mapping[str, Any] | None


def check(
    federation: AnyPath, *, columns: Columns | None = None, settings: Given = None
) -> CheckReport:
    """Read every client's tables. What is wrong with them is in `problems`, and not raised."""
    arguments = Arguments(columns=columns or Columns(), settings=dict(settings or {}))
    return CheckReport.model_validate(_run("check", arguments, _absolute(federation)))


def train(
    federation: AnyPath,
    store: AnyPath,
    *,
    columns: Columns | None = None,
    settings: Given = None,
    resume: bool = False,
) -> "Store":
    """Train a model into a new store or, with `resume`, into one whose training was cut off."""
    arguments = Arguments(
        columns=columns or Columns(), settings=dict(settings or {}), resume=resume
    )
    _run("train", arguments, _absolute(federation), _absolute(store))
    return Store(store)


class Store:
    """A trained model and its ledger. Every call reads the store as it is then.

    Args:
        federation: where the clients' folders are, if they have moved.
        columns: what new exports need said about their columns.

    Once a request is served, the store remembers both.
    """

    def __init__(
        self, path: AnyPath, *, federation: AnyPath | None = None, columns: Columns | None = None
    ) -> None:
        self.path = _absolute(path)
        self._federation, self._columns = federation, columns or Columns()
        read_manifest(self.path)

    def status(self) -> Status:
        return Status.of(self.path, read_manifest(self.path))

    def plan(
        self, clients: str | Iterable[str] = (), *, method: str = "", settings: Given = None
    ) -> Plan:
        """Say what `forget`, or without clients `resume`, would do. Nothing is changed."""
        return Plan.model_validate(self._request("plan", clients, method, settings))

    def forget(
        self, clients: str | Iterable[str], *, method: str = "", settings: Given = None
    ) -> Status:
        """Take clients out of the model: exactly, unless `method` names an approximate one."""
        if not (names := _names(clients)):
            raise InputError("name at least one client to forget")
        self._request("forget", names, method, settings)
        return self.status()

    def resume(self, *, method: str = "", settings: Given = None) -> Status:
        """Serve the requests that are pending."""
        self._request("forget", (), method, settings)
        return self.status()

    def predict(self, folder: AnyPath) -> "Prediction":
        """Classify the nodes in a folder of tables. It need not be a member's, or have labels."""
        from fedunlearn.prediction import predict
        from fedunlearn.store.reader import read_model

        manifest, model = read_model(self.path)
        warnings = Status.of(self.path, manifest).warnings
        return predict(model, _absolute(folder), manifest.columns.updated(self._columns), warnings)

    def graph(self, folder: AnyPath) -> "Data":
        """Encode a folder as the model reads it: `x`, `edge_index`, `ids` and `classes`."""
        from fedunlearn.prediction import as_torch_geometric
        from fedunlearn.store.reader import read_model

        manifest, model = read_model(self.path)
        return as_torch_geometric(model, _absolute(folder), manifest.columns.updated(self._columns))

    def _request(
        self, task: str, clients: str | Iterable[str], method: str, settings: Given
    ) -> Any:
        arguments = Arguments(
            leavers=_names(clients),
            method=method,
            columns=self._columns,
            settings=dict(settings or {}),
        )
        federation = _absolute(self._federation or read_manifest(self.path).for_requests.federation)
        return _run(task, arguments, federation, self.path)


def _run(task: str, arguments: Arguments, federation: Path, store: Path | None = None) -> Any:
    from fedunlearn.engines.inline import run_inline  # torch and Flower take seconds to import

    given = arguments.model_dump_json(exclude_unset=True)
    return run_inline(
        Task({}, task, federation=str(federation), store=str(store or ""), arguments=given)
    )


def _absolute(path: AnyPath) -> Path:
    return Path(path).expanduser().resolve()


def _names(clients: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(str, [clients] if isinstance(clients, str | Path) else clients)))
