"""What an unlearning method declares, gets and returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from fedunlearn.catalog import HISTORIES, METHODS
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.options import Options, choose
from fedunlearn.settings import Settings, StoreSettings
from fedunlearn.steps import Step
from fedunlearn.vocabulary import Kind
from fedunlearn.weights import Weights
from strategies.history import History, Records
from strategies.job import Job, check_extensions, trainer_of
from strategies.request import Request

ALL_KINDS: tuple[Kind, ...] = get_args(Kind)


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
    """A way to take data out of a model.

    Attributes:
        guarantee: `exact` only if the new model is a function of the remaining data alone; None
            for a control, which can serve no request.
        serves: the kinds of request that an approximate method is for. An exact one serves all.
        asks_leavers: whether it needs the erased data: leavers online, and rows not yet deleted.
        options: its own settings, which users give as `options={"NAME": {...}}`.
        self_contained: whether it reads no other method's options and no privacy budget. A suite
            that varies only those then runs it once.
        needs: the histories that training must keep for it.
        steps: its client steps, which clients load before anything is timed.
        prepare: work that depends on the settings alone. It runs before training, untimed, and
            may refuse them with an `InputError`.
    """

    run: Callable[[Job, Request, Past], Outcome]
    guarantee: Literal["exact", "approximate"] | None
    serves: tuple[Kind, ...] = ("client",)
    asks_leavers: bool = False
    options: type[Options] = Options
    self_contained: bool = False
    needs: tuple[type[History], ...] = ()
    steps: tuple[Step, ...] = ()
    prepare: Callable[[Settings], object] = lambda settings: None

    def serve(self, name: str, job: Job, request: Request, past: Past) -> Outcome:
        """`name` is what the user has called it, and so where its options stand."""
        own = replace(job, options=job.settings.options_of(name, self.options))
        if not isinstance(outcome := self.run(own, request, past), Outcome):
            raise FedunlearnError("a method must return a strategies.method.Outcome")
        return outcome


def load_method(name: str, settings: Settings) -> Method:
    """Load a method, and refuse settings that it cannot run with."""
    method = find_method(name, settings)
    method.prepare(settings)
    return method


def find_method(name: str, settings: Settings) -> Method:
    """Load a method that may not be run. Only its own options must be right."""
    method = METHODS.load(name)
    if not isinstance(method, Method):
        raise InputError(f"'{name}' is a {type(method).__name__}, not a strategies.method.Method")
    if method.guarantee is not None:
        choose(f"guarantee of '{name}'", method.guarantee, ("exact", "approximate"))
    settings.options_of(name, method.options)
    return method


def require_serves(name: str, method: Method, kind: Kind) -> None:
    if method.guarantee != "exact" and kind not in method.serves:
        served, asked = (
            " or ".join("whole clients" if own == "client" else own for own in kinds)
            for kinds in (method.serves, [kind])
        )
        raise InputError(f"'{name}' forgets {served}, and not {asked}. An exact method serves all.")


def require_averaging(name: str, settings: Settings) -> None:
    """For the `prepare` of a method that takes the clients' models out of their mean."""
    if not trainer_of(settings).averages:
        raise InputError(
            f"'{name}' needs a model that was trained by averaging the clients' models, which the "
            f"trainer '{settings.trainer}' does not do. 'fedavg' and 'fedprox' do."
        )


def histories_to_keep(settings: StoreSettings) -> list[type[History]]:
    kinds = [HISTORIES.load(name) for name in settings.keep]
    for kind in kinds:
        if kind.needs_averaging:
            require_averaging(f"keep={kind.name}", settings)
    return kinds


def check_settings(settings: Settings) -> None:
    """Refuse a backbone, a trainer or any method's options that cannot work in a store."""
    check_extensions(settings)
    if trainer_of(settings).personalises:
        raise InputError(
            f"the trainer '{settings.trainer}' makes a model for each client, but a store holds "
            "one. It is for experiments."
        )
    for name in settings.options:
        find_method(name, settings)
