"""What an unlearning method declares, gets and returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from fedunlearn.catalog import METHODS
from fedunlearn.errors import InputError
from fedunlearn.options import Options
from fedunlearn.settings import Settings
from fedunlearn.steps import Step
from fedunlearn.weights import Weights
from strategies.history import History, Records
from strategies.job import Job, check_extensions
from strategies.request import Request


@dataclass(frozen=True)
class Past:
    """The model before the request, and the histories kept beside it, by name."""

    model: Weights
    kept: Mapping[str, Records]


@dataclass(frozen=True)
class Outcome:
    """The new model, and any fields that the method adds to its row of results."""

    model: Weights
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way to take the leavers out of a model.

    Attributes:
        guarantee: `exact` only if the new model is a function of the remaining data alone; None
            for a control that forgets nothing, and so can serve no request.
        asks_leavers: whether the leavers must be online.
        options: its own settings, which users give as `options={"NAME": {...}}`.
        needs: the histories that training must keep for it.
        steps: its client steps, which clients load before anything is timed.
        prepare: work that depends on the settings alone. It runs before training, untimed, and
            may refuse them with an `InputError`.
    """

    run: Callable[[Job, Request, Past], Outcome]
    guarantee: Literal["exact", "approximate"] | None
    asks_leavers: bool = False
    options: type[Options] = Options
    needs: tuple[type[History], ...] = ()
    steps: tuple[Step, ...] = ()
    prepare: Callable[[Settings], object] = lambda settings: None


def load_method(name: str, settings: Settings) -> Method:
    """Load a method, and refuse settings that it cannot run with."""
    method = METHODS.load(name)
    if not isinstance(method, Method):
        raise InputError(f"'{name}' is a {type(method).__name__}, not a strategies.method.Method")
    settings.options_of(name, method.options)
    method.prepare(settings)
    return method


def check_settings(settings: Settings) -> None:
    """Refuse a backbone, a trainer or any method's options that cannot work."""
    check_extensions(settings)
    for name in settings.options:
        load_method(name, settings)
