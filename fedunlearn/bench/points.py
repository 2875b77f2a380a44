"""From a grid of settings to the experiments that it stands for."""

import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from fedunlearn.catalog import METHODS
from fedunlearn.errors import InputError
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.options import choose, read_list
from fedunlearn.records import Record
from fedunlearn.settings import OPTION, ExperimentSettings, read_options, split_option

MAX_ROWS = 100_000
# A list of these is one value, and no axis.
_LISTS = ("methods", "seeds")

Flat = dict[str, Any]


class Point(Record):
    """One experiment. `varied` has the values of its grid's axes."""

    varied: Flat
    settings: Flat
    published: dict[str, tuple[float, float]]


class Published(Record):
    """A paper's two figures by method, for the points that have the settings `at`."""

    grid: str = ""
    at: dict[str, Any]
    figures: dict[str, tuple[float, float]]

    def at_point(self, shown: Flat) -> dict[str, tuple[float, float]]:
        wanted = {k: dataset_label(str(v)) if k == "dataset" else v for k, v in self.at.items()}
        found = {key: shown[choose("setting", key, shown)] for key in wanted}
        figures = {METHODS.check(method): own for method, own in self.figures.items()}
        return figures if _caseless(found) == _caseless(wanted) else {}


def typed(key: str, text: str) -> object:
    """On the command line a list needs only its commas, and an option's value is as in a file."""
    if key in ("options", "out"):
        return text
    if key.startswith(OPTION) or text.strip().startswith("["):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {text}")["value"]
    if "," in text or text.strip().startswith("["):
        return [typed(key, item) for item in read_list(text.strip().strip("[]"))]
    return text


def _caseless(values: Flat) -> Flat:
    return {key: own.lower() if isinstance(own, str) else own for key, own in values.items()}


def flatten(values: Mapping[str, Any]) -> Flat:
    """Each option becomes a key of its own, `options.METHOD.NAME`, so that it can be an axis."""
    flat: Flat = {}
    for key, value in values.items():
        if key == "options":
            options = read_options(value).items()
            flat |= {_option(m, name): v for m, own in options for name, v in own.items()}
        elif key.startswith(OPTION):
            flat[_option(*split_option(key))] = value
        else:
            flat[key] = value
    return flat


def _option(method: str, name: str) -> str:
    return f"{OPTION}{METHODS.check(method)}.{name}"


def expand(grid: Flat, overrides: Flat, published: Sequence[Published]) -> list[Point]:
    """A pinned axis stays an axis, of one value."""
    values = grid | overrides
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
        shown = values | chosen | settings | {"dataset": dataset_label(settings["dataset"])}
        point = Point(
            varied={key: shown[key] for key in axes},
            settings=settings,
            published={m: own for block in published for m, own in block.at_point(shown).items()},
        )
        if points.setdefault(repr(point.varied), point) != point:
            raise InputError(f"two data sets are called '{shown['dataset']}'. Rename one.")
    return list(points.values())


def _parse(values: Flat) -> ExperimentSettings:
    for key, value in values.items():
        if isinstance(value, bool) and key != "audit" and not key.startswith(OPTION):
            raise InputError(f"setting '{key}' cannot be {str(value).lower()}")
    return ExperimentSettings.parse(values)
