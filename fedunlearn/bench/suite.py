"""From a suite's TOML file to the experiments that it stands for."""

import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationError

from fedunlearn.catalog import METHODS
from fedunlearn.errors import InputError, with_place
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.options import choose
from fedunlearn.records import Record
from fedunlearn.settings import ExperimentSettings, read_options

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("suites/*.toml"))}
MAX_BYTES, MAX_ROWS = 1_000_000, 100_000
OPTION = "options."
# A list of these is one value, and no axis.
_LISTS = ("methods", "seeds")
_FOR_ALL = ("out",)

Flat = dict[str, Any]
GridName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w-]{0,59}$")]


class Published(Record):
    """A paper's accuracy and `asr` by method, for the points that have the settings `at`."""

    grid: str = ""
    at: dict[str, Any]
    figures: dict[str, tuple[float, float]]


class SuiteFile(Record):
    title: str = ""
    settings: dict[str, Any] = {}
    grids: dict[GridName, dict[str, Any]] = Field({"results": {}}, min_length=1)
    published: list[Published] = []


class Point(Record):
    """One experiment. `varied` has the values of its grid's axes."""

    varied: Flat
    settings: Flat
    published: dict[str, tuple[float, float]]


class Grid(Record):
    title: str
    points: list[Point]


class Suite(Record):
    name: str
    title: str
    out: str
    grids: dict[str, Grid]


def read_suite(name: str, given: Mapping[str, str], only: Sequence[str] = ()) -> Suite:
    """`given` overrides a value or pins an axis in every grid. `only` names the grids to run."""
    path, overrides = _find(name), _flatten({key: _typed(key, v) for key, v in given.items()})
    with with_place(str(path) if path not in BUILT_IN.values() else f"suite '{path.stem}'"):
        file = _read(path)
        shared, grids = _flatten(file.settings), {}
        out = (shared | overrides).get("out", f"results/{path.stem}")
        for grid in [choose("grid", own, file.grids) for own in only] or file.grids:
            own = dict(file.grids[grid])
            title = str(own.pop("title", ""))
            published = [figures for figures in file.published if figures.grid in ("", grid)]
            points = _expand(shared | _flatten(own), overrides, published)
            grids[grid] = Grid(title=title, points=points)
        if not (isinstance(out, str) and out.strip()):
            raise InputError("'out' must be one folder")
    return Suite(name=path.stem, title=file.title or path.stem, out=out, grids=grids)


def _find(name: str) -> Path:
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    if (path := Path(name).expanduser()).is_file():
        return path
    if path.suffix or path.name != name:
        raise InputError(f"there is no file {path}")
    try:
        return BUILT_IN[choose("suite", name, BUILT_IN)]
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
    if not (content.get("settings") or content.get("grids")):
        raise InputError("a suite needs a table [settings], or a table [grids.NAME]")
    for key in content:
        choose("top-level key", key, SuiteFile.model_fields)
    try:
        return SuiteFile.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _typed(key: str, text: str) -> object:
    """On the command line, an axis or an option's value is written as in the file."""
    if text.strip().startswith("[") or key.startswith(OPTION):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            pass
    return text


def _flatten(values: Mapping[str, Any]) -> Flat:
    """Each option becomes a key of its own, `options.METHOD.NAME`, so that it can be an axis."""
    flat: Flat = {}
    for key, value in values.items():
        if key == "options":
            options = read_options(value).items()
            flat |= {_option(m, name): v for m, own in options for name, v in own.items()}
        elif key.startswith(OPTION):
            flat[_option(*_split(key))] = value
        else:
            flat[key] = value
    return flat


def _option(method: str, name: str) -> str:
    return f"{OPTION}{METHODS.check(method)}.{name}"


def _split(key: str) -> tuple[str, str]:
    method, _, name = key.removeprefix(OPTION).rpartition(".")
    if not method:
        raise InputError(f"'{key}' needs a method and an option, as in options.regen.tokens")
    return method, name


def _expand(grid: Flat, overrides: Flat, published: Sequence[Published]) -> list[Point]:
    """A pinned axis stays an axis, of one value."""
    values = {key: v for key, v in (grid | overrides).items() if key not in _FOR_ALL}
    axes = {
        key: value if isinstance(value, list) else [value]
        for key, value in values.items()
        if key not in _LISTS and (isinstance(value, list) or isinstance(grid.get(key), list))
    }
    if empty := [key for key, own in axes.items() if not own]:
        raise InputError(f"'{empty[0]}' is an empty list")
    first = _parse(values | {key: own[0] for key, own in axes.items()})
    rows = math.prod(map(len, axes.values())) * len(first.methods) * len(first.seeds)
    if rows > MAX_ROWS:
        raise InputError(f"a grid may give {MAX_ROWS:,} rows at most, but one gives {rows:,}")

    points: dict[str, Point] = {}
    for combination in itertools.product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        settings = _parse(values | chosen).as_json()
        shown = chosen | settings | {"dataset": dataset_label(settings["dataset"])}
        figures = [p.figures for p in published if all(shown.get(k) == v for k, v in p.at.items())]
        point = Point(
            varied={key: shown[key] for key in axes},
            settings=settings,
            published=figures[0] if figures else {},
        )
        if points.setdefault(repr(point.varied), point) != point:
            raise InputError(f"two data sets are called '{shown['dataset']}'. Rename one.")
    return list(points.values())


def _parse(values: Flat) -> ExperimentSettings:
    options: dict[str, Flat] = {}
    for key, value in values.items():
        if key.startswith(OPTION):
            method, name = _split(key)
            options.setdefault(method, {})[name] = value
    plain = {key: value for key, value in values.items() if not key.startswith(OPTION)}
    return ExperimentSettings.parse(plain | {"options": options})
