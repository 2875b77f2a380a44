"""A suite, as its TOML file and the command line give it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from fedunlearn.bench import BUILT_IN, MEASUREMENTS
from fedunlearn.bench.points import Point, Published, expand, flatten, typed
from fedunlearn.errors import InputError, with_place
from fedunlearn.options import choose
from fedunlearn.records import Record

MAX_BYTES = 1_000_000


class SuiteFile(Record):
    title: str = ""
    settings: dict[str, Any] = {}
    grids: dict[str, dict[str, Any]] = Field({"results": {}}, min_length=1)
    published: list[Published] = []


class Sweep(Record):
    """A grid, laid out."""

    title: str
    points: list[Point]


class Suite(Record):
    """`changed` has what the command line gave, as KEY=VALUE. `engine` decides the times."""

    name: str
    title: str
    out: str
    changed: list[str]
    engine: str = "inline"
    grids: dict[str, Sweep]


def read_suite(name: str, given: Mapping[str, str], only: Sequence[str] = ()) -> Suite:
    """`given` overrides a value or pins an axis in every grid. `only` names the grids to run."""
    path, overrides = _find(name), flatten({key: typed(key, v) for key, v in given.items()})
    changed = [f"{key}={value}" for key, value in given.items() if key != "out"]
    place = str(path) if path not in BUILT_IN.values() else f"suite '{path.stem}'"
    with with_place(place):
        file = _read(path)
        shared, grids = flatten(file.settings), {}
        title, usual = file.title or path.stem, shared.pop("out", f"results/{path.stem}")
        out = overrides.pop("out", usual)
        if not (isinstance(out, str) and out.strip()):
            raise InputError("'out' must be one folder")
    with with_place(place + " with --set" * bool(changed)):
        for grid in [choose("grid", own, file.grids) for own in only] or file.grids:
            own = dict(file.grids[grid])
            own_title = own.pop("title", title if len(file.grids) == 1 else f"{title}: {grid}")
            published = [figures for figures in file.published if figures.grid in ("", grid)]
            points = expand(shared | flatten(own), overrides, published)
            grids[grid] = Sweep(title=own_title, points=points)
    return Suite(name=path.stem, title=title, out=out, changed=changed, grids=grids)


def _find(name: str) -> Path:
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    if (path := Path(name).expanduser()).is_file():
        return path
    if path.suffix or path.name != name:
        raise InputError(f"there is no file {path}")
    try:
        return BUILT_IN[choose("suite", name, [*BUILT_IN, *MEASUREMENTS])]
    except InputError as error:
        raise InputError(f"{error} Or give the path of a TOML file.") from None


def _read(path: Path) -> SuiteFile:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a suite's file may have {MAX_BYTES:,} bytes at most")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"this is not TOML: {error}") from None
    if not content.keys() & {"settings", "grids"}:
        raise InputError("a suite needs a table [settings], or a table [grids.NAME]")
    for key in content:
        choose("top-level key", key, SuiteFile.model_fields)
    try:
        file = SuiteFile.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    for name, grid in file.grids.items():
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,59}", name):
            raise InputError(f"the grid '{name}' names a plot, so use letters, digits and '-'")
        if "out" in grid or not isinstance(grid.get("title", ""), str):
            raise InputError(f"the grid '{name}' can have one text as its 'title', and no 'out'")
    for grid_name in filter(None, (figures.grid for figures in file.published)):
        choose("grid", grid_name, file.grids)
    return file
