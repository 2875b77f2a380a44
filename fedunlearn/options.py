"""Frozen groups of settings, checked when built, whose errors say what to type instead."""

import difflib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError
from pydantic_core import ErrorDetails

from fedunlearn.errors import InputError

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}

Item = TypeVar("Item")


def read_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


# Flower's run config has no lists, so these are written with commas.
Listed = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda value: read_list(str(value)) if isinstance(value, str | int) else value),
    PlainSerializer(lambda items: ",".join(map(str, items))),
]


class Options(BaseModel):
    """Subclass it with typed fields. Users write `some_field` as `some-field`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def parse(cls, values: Mapping[str, Any], kind: str = "setting") -> Self:
        """Check what a user gave. `kind` is what a message calls a key."""
        for key in values:
            choose(kind, key, cls.names())
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("; ".join(_explain(kind, e) for e in error.errors())) from None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def choose(kind: str, name: str, valid: Collection[str]) -> str:
    """Return `name` if it is valid. Otherwise refuse it, and name the nearest that is."""
    if name in valid:
        return name
    nearest = difflib.get_close_matches(name.lower(), valid, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f"Choose from: {', '.join(valid)}." if valid else "There are none."
    raise InputError(f"unknown {kind} '{name}'.{guess} {choices}")


def _explain(kind: str, error: ErrorDetails) -> str:
    bounds = [f"{_BOUNDS[k]} {v}" for k, v in error.get("ctx", {}).items() if k in _BOUNDS]
    problem = f"it must be {bounds[0]}" if bounds else error["msg"].replace("Input", "it", 1)
    return f"{kind} '{error['loc'][0]}' is {error['input']!r}, but {problem}"
