"""A run config: the user's settings, and the keys with which the command line directs a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from fedunlearn.records import Record
from fedunlearn.tables.columns import Columns

SERVER_APP = "server_app.app:app"
CLIENT_APP = "client_app.app:app"
# Where the ServerApp leaves its task's result, as JSON, in its context's state.
RESULT = "result"

RunConfig = dict[str, bool | int | float | str]


class Arguments(Record):
    """What a user gave a command of the life cycle. `settings` has only those given."""

    settings: dict[str, Any] = {}
    columns: Columns = Columns()
    leavers: list[str] = []
    method: str = ""
    resume: bool = False


@dataclass(frozen=True)
class Task:
    """What the ServerApp is to do.

    Attributes:
        task: a name from `server_app.app.TASKS`.
        console: a folder for the task's output, where that is not the ServerApp's own streams.
        federation, store: the folders that a task of the life cycle works on.
        arguments: its `Arguments`, as JSON.
    """

    settings: Mapping[str, Any]
    task: str = "experiment"
    console: str = ""
    federation: str = ""
    store: str = ""
    arguments: str = "{}"

    @property
    def given(self) -> Arguments:
        return Arguments.model_validate_json(self.arguments)

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> "Task":
        settings = dict(config)
        own = {f.name: settings.pop(f.name) for f in fields(cls)[1:] if f.name in settings}
        return cls(settings, **own)

    def run_config(self) -> RunConfig:
        config = asdict(self)
        return {**config.pop("settings"), **config}
