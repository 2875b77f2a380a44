"""A run config: the user's settings, and the keys with which the command line directs a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

SERVER_APP = "server_app.app:app"
CLIENT_APP = "client_app.app:app"

RunConfig = dict[str, bool | int | float | str]


@dataclass(frozen=True)
class Task:
    """What the ServerApp is to do.

    Attributes:
        task: a name from `server_app.app.TASKS`.
        console: a folder for the task's output, where that is not the ServerApp's own streams.
    """

    settings: Mapping[str, Any]
    task: str = "experiment"
    console: str = ""

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> "Task":
        settings = dict(config)
        own = {f.name: settings.pop(f.name) for f in fields(cls)[1:] if f.name in settings}
        return cls(settings, **own)

    def run_config(self) -> RunConfig:
        config = asdict(self)
        return {**config.pop("settings"), **config}
