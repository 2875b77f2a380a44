"""From what a caller gives to a task on an engine."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, get_args

from fedunlearn.errors import InputError
from fedunlearn.tables.columns import Columns
from fedunlearn.tasks import Arguments, Task
from fedunlearn.vocabulary import PartKind

AnyPath = str | Path
Given = Mapping[str, Any] | None
Names = str | Iterable[str]


class What(TypedDict, total=False):
    """The file that names what is to be erased. Give one."""

    nodes: AnyPath | None
    edges: AnyPath | None
    features: AnyPath | None


@dataclass(frozen=True)
class Deployment:
    """Members on their own machines. `superlink` names a connection in Flower's config."""

    superlink: str
    members: Names = ()


def run_task(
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

        given, where = {"members": as_list(place.members)} | given, {"superlink": place.superlink}
    else:
        from fedunlearn.engines.inline import run_inline as run

        where = {"federation": str(absolute(place))}
    arguments = Arguments(columns=columns or Columns(), settings=dict(settings or {}), **given)
    text = arguments.model_dump_json(exclude_unset=True)
    return run(Task({}, task, store=str(store or ""), arguments=text, **where))


def request_file(what: What) -> tuple[PartKind, Path] | None:
    given: dict[Any, Any] = {kind: path for kind, path in what.items() if path is not None}
    if len(given) > 1 or not given.keys() <= set(get_args(PartKind)):
        raise InputError("a request has one file: of nodes, edges or features")
    return next(((kind, absolute(path)) for kind, path in given.items()), None)


def absolute(path: AnyPath) -> Path:
    return Path(path).expanduser().resolve()


def as_list(clients: Names) -> list[str]:
    return list(dict.fromkeys(map(str, [clients] if isinstance(clients, str | Path) else clients)))
