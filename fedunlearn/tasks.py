"""A run config: the user's settings, and the keys that direct a run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

from fedunlearn.errors import InputError
from fedunlearn.options import choose, read_list
from fedunlearn.records import Record
from fedunlearn.tables.columns import Columns
from fedunlearn.vocabulary import PartKind

SERVER_APP = "server_app.app:app"
CLIENT_APP = "client_app.app:app"
# Where the ServerApp leaves its task's result, as JSON, in its context's state.
RESULT = "result"

RunConfig = dict[str, bool | int | float | str]

# For `flwr run`: the commands' options as keys, and what they are in `Arguments` or `Columns`.
_LISTS = {"member": "members", "client": "leavers", "add": "joiners", "without": "without"}
_COLUMN_LISTS = {f"{role}-column": role for role in ("ignore", "keep", "category")}
_COLUMNS = {"id-column": "id", "label-column": "label"}
_TEXTS = ("method", "key", "reference", "received")
LIFE_CYCLE_KEYS = (*_LISTS, *_COLUMN_LISTS, *_COLUMNS, *_TEXTS, "resume", "seed", "keep")


class Arguments(Record):
    """What a user gave a command of the life cycle. `settings` has only those given.

    The clients `at` are to erase what `file` names, which is of this `kind`.
    """

    settings: dict[str, Any] = {}
    columns: Columns = Columns()
    members: list[str] = []
    leavers: list[str] = []
    joiners: list[str] = []
    at: list[str] = []
    kind: PartKind | None = None
    file: str = ""
    again: int | None = None
    queue: bool = False
    without: list[str] = []
    method: str = ""
    key: str = ""
    reference: str = ""
    received: str = ""
    resume: bool = False
    audit: bool | None = None

    @property
    def names_a_request(self) -> bool:
        return bool(self.leavers or self.at) or self.again is not None

    @classmethod
    def from_keys(cls, given: Mapping[str, Any]) -> "Arguments":
        rest = dict(given)
        columns: dict[str, Any] = {_COLUMNS[k]: str(rest.pop(k)) for k in _COLUMNS if k in rest}
        columns |= {role: _names(rest.pop(k)) for k, role in _COLUMN_LISTS.items() if k in rest}
        own: dict[str, Any] = {key: str(rest.pop(key, "")) for key in _TEXTS}
        own |= {name: _names(rest.pop(key, "")) for key, name in _LISTS.items()}
        own |= {key: _flag(key, rest.pop(key)) for key in ("resume", "audit") if key in rest}
        return cls(settings=rest, columns=Columns(**columns), **own)


@dataclass(frozen=True)
class Task:
    """What the ServerApp is to do.

    Attributes:
        task: a name from `server_app.app.TASKS`.
        console: the folder of a command that follows the task; see `fedunlearn.engines.relay`.
        store: the folder that a task of the life cycle works on.
        federation: its clients' folders. Without them, they are members of a deployment.
        superlink: the name of that deployment's connection, for the store to remember.
        arguments: its `Arguments`, as JSON.
    """

    settings: Mapping[str, Any]
    task: str = "experiment"
    console: str = ""
    store: str = ""
    federation: str = ""
    superlink: str = ""
    arguments: str = ""

    @cached_property
    def given(self) -> Arguments:
        if self.arguments:
            return Arguments.model_validate_json(self.arguments)
        return Arguments.from_keys(self.settings)

    @property
    def is_update(self) -> bool:
        return self.task in ("update", "plan-update")

    def place(self, remembered: str) -> dict[str, Any]:
        """Where the clients are, for a store. `flwr run` does not say which connection it uses."""
        superlink = "" if self.federation else self.superlink or remembered
        return {"federation": self.federation, "superlink": superlink}

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> "Task":
        settings = {k: v for k, v in config.items() if not (k in LIFE_CYCLE_KEYS and v == "")}
        own = {f.name: str(settings.pop(f.name)) for f in fields(cls)[1:] if f.name in settings}
        return cls(settings, **own)

    def run_config(self) -> RunConfig:
        config = asdict(self)
        return {**config.pop("settings"), **config}


def _flag(key: str, value: object) -> bool:
    return choose(f"value of '{key}'", str(value).lower(), ("true", "false")) == "true"


def _names(value: object) -> list[str]:
    """Names stand between commas or, if they have commas themselves, in a JSON list."""
    text = str(value).strip()
    try:
        return list(map(str, json.loads(text) if text.startswith("[") else read_list(text)))
    except ValueError:
        raise InputError(f"""{text!r} is not a JSON list, such as '["a", "b"]'""") from None
