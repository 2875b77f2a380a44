"""The flat set of keys that `--set`, `flwr run --run-config` and the files written all use."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar, cast

from pydantic import Field, field_serializer, field_validator, model_validator

from fedunlearn.catalog import BACKBONES, HISTORIES, METHODS, TRAINERS
from fedunlearn.errors import InputError
from fedunlearn.graphs import sanity
from fedunlearn.graphs.datasets import check_dataset
from fedunlearn.graphs.graph import Part
from fedunlearn.graphs.partition import PARTITIONS
from fedunlearn.graphs.poison import FORMS
from fedunlearn.graphs.protocols import PROTOCOLS
from fedunlearn.options import Listed, Options, choose
from fedunlearn.vocabulary import Kind

# Flower's run config has no null, so for these keys AUTO stands for the protocol's default.
BY_PROTOCOL = frozenset(sanity.defaults("clean", "injection", "citeseer"))
AUTO = "auto"
OPTION = "options."
TIMEOUT = 600.0
DEFAULT_METHODS = ("none", "retrain", "retrain-early", "rebuild", "recovery", "regen", "regen-dp")

Seed = Annotated[int, Field(ge=0, lt=2**32)]
AnyOptions = TypeVar("AnyOptions", bound=Options)


def read_options(value: object) -> dict[str, dict[str, Any]]:
    """The setting `options`, which may be written as JSON."""
    example = """'{"regen": {"tokens": 20}}'"""
    try:
        options = json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError as error:
        raise InputError(f"setting 'options' is not JSON like {example}: {error}") from None
    if not (isinstance(options, dict) and all(isinstance(v, dict) for v in options.values())):
        raise InputError(f"setting 'options' needs each method's name first, as in {example}")
    return options


def split_option(key: str) -> tuple[str, str]:
    """One option may also be a key of its own, `options.METHOD.NAME`."""
    method, _, name = key.removeprefix(OPTION).rpartition(".")
    if not method:
        raise InputError(f"'{key}' needs a method and an option, as in options.regen.tokens")
    return METHODS.check(method), name


class Settings(Options):
    """How a model is trained and unlearned, whatever the data. See `docs/experiments.md`."""

    trainer: str = "fedavg"
    backbone: str = "gcn"
    hidden: int = Field(64, ge=1, le=4096)
    rounds: int = Field(0, ge=0, le=100_000)
    local_steps: int = Field(1, ge=1, le=1000)
    learning_rate: float = Field(0.01, gt=0)
    patience: int = Field(10, ge=1)
    proximal: float = Field(0.01, ge=0)
    options: dict[str, dict[str, Any]] = {}
    dp_epsilon: float = Field(1.0, ge=0.05, le=50)
    dp_delta: float = Field(1e-5, ge=1e-12, le=0.1)
    device: str = AUTO
    timeout: float = Field(TIMEOUT, gt=0)

    @classmethod
    def parse(cls, values: Mapping[str, Any], kind: str = "setting") -> Self:
        given = {k: v for k, v in values.items() if not (v == AUTO and k in BY_PROTOCOL)}
        named = read_options(given.get("options", {})).items()
        options = {METHODS.check(method): dict(own) for method, own in named}
        for key in [key for key in given if key.startswith(OPTION)]:
            method, name = split_option(key)
            options.setdefault(method, {})[name] = given.pop(key)
        return super().parse(given | {"options": options}, kind)

    @property
    def tries_linear(self) -> bool:
        """Whether training sets linear models beside its network; see `strategies.training`."""
        return False

    @property
    def has_rebuild(self) -> bool:
        """Whether the backbone can hold a linear model."""
        from fedunlearn.models.linear import HoldsLinear  # torch takes seconds to import

        return isinstance(BACKBONES.load(self.backbone), HoldsLinear)

    def options_of(self, method: str, kind: type[AnyOptions]) -> AnyOptions:
        if ":" in method and not issubclass(METHODS.load(method).options, kind):
            # As in a copy of a method's file, which would otherwise run on its defaults.
            raise InputError(f"these are not the options of '{method}'. Read job.options instead.")
        return kind.parse(self.options.get(method, {}), f"{method} option")

    @field_validator("trainer")
    @classmethod
    def _known_trainer(cls, name: str) -> str:
        return TRAINERS.check(name)

    @field_validator("backbone")
    @classmethod
    def _known_backbone(cls, name: str) -> str:
        return BACKBONES.check(name)

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        return choose("device", name.lower(), (AUTO, "cpu", "cuda"))

    @field_validator("options", mode="before")
    @classmethod
    def _read_options(cls, value: object) -> object:
        return read_options(value)

    @field_serializer("options")
    def _write_options(self, options: dict[str, dict[str, Any]]) -> str:
        return json.dumps(options, sort_keys=True)


class StoreSettings(Settings):
    """For users' own tables. See `docs/life-cycle.md`."""

    trainer: str = "fedadam"
    backbone: str = "gcn-skip"
    learning_rate: float = Field(0.02, gt=0)
    patience: int = Field(20, ge=1)
    device: str = "cpu"
    seed: Seed = 0
    keep: Listed[str] = ()

    @property
    def tries_linear(self) -> bool:
        """Not on a schedule of the user's own, and a history is of the network."""
        return self.trainer == "fedadam" and not (self.rounds or self.keep)

    def updated(self, given: Mapping[str, Any]) -> Self:
        """Apply what a user gave. `options` change only the ones that they name."""
        new = self.parse(self.as_json() | dict(given))
        merged = {name: self.options.get(name, {}) | own for name, own in new.options.items()}
        return new.model_copy(update={"options": self.options | merged})

    @field_validator("keep")
    @classmethod
    def _known_histories(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(map(HISTORIES.check, names))))


class ReplaySettings(Options):
    """All else is as the request had it."""

    timeout: float = Field(TIMEOUT, gt=0)


class Dealing(Options):
    """A graph, and how it is dealt out to clients."""

    dataset: str = "demo"
    clients: int = Field(10, ge=1, le=1000)
    overlap: float = Field(0.2, ge=0, le=1)
    protocol: str
    partition: str

    @model_validator(mode="before")
    @classmethod
    def _follow_protocol(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        name = choose("protocol", str(values.get("protocol", "clean")).lower(), PROTOCOLS)
        request, dataset = (str(values.get(k, "")).strip().lower() for k in ("request", "dataset"))
        usual = PROTOCOLS[name].defaults
        given = usual if request in ("", "client") else sanity.defaults(name, request, dataset)
        defaults = {key: value for key, value in given.items() if key in cls.names()}
        return {**defaults, **values, "protocol": name}

    @field_validator("dataset")
    @classmethod
    def _known_dataset(cls, name: str) -> str:
        return check_dataset(name)

    @field_validator("partition")
    @classmethod
    def _known_partition(cls, name: str) -> str:
        return choose("partition", name.lower(), PARTITIONS)


class SplitSettings(Dealing):
    seed: Seed = 0


class ExperimentSettings(Settings, Dealing):
    """Simulated clients, and the request that they get."""

    methods: Listed[str] = Field(DEFAULT_METHODS, min_length=1)
    seeds: Listed[Seed] = Field((0, 1), min_length=1)
    request: str = "client"
    leavers: int = Field(4, ge=1)
    trigger_scale: float = Field(64.0, gt=0, le=10_000)
    erased_share: float = Field(0.1, gt=0, le=0.9)
    poison_nodes: int = Field(50, ge=1, le=10_000)
    poison: str = "strong"
    trigger_size: int = Field(50, ge=1)
    target_class: int = Field(-1, ge=-1)
    victims: int = Field(20, ge=1)
    found_share: float = Field(1.0, gt=0, le=1)
    score_on: str = "test"
    audit: bool = False
    out: str = Field("results", min_length=1)

    @classmethod
    def parse(cls, values: Mapping[str, Any], kind: str = "setting") -> Self:
        """The default methods leave `rebuild` out for a backbone that has none."""
        settings = super().parse(values, kind)
        if values.get("methods", AUTO) != AUTO or "backbone" not in values or settings.has_rebuild:
            return settings
        methods = tuple(name for name in settings.methods if name != "rebuild")
        return settings.model_copy(update={"methods": methods})

    @property
    def scored(self) -> Part:
        return Part[self.score_on.upper()]

    @property
    def kind(self) -> Kind:
        """Of the request, as a store would call it."""
        return "nodes" if self.request in sanity.POISONS else cast(Kind, self.request)

    @field_validator("request")
    @classmethod
    def _known_request(cls, name: str) -> str:
        return choose("request", name.lower(), sanity.REQUESTS)

    @field_validator("poison")
    @classmethod
    def _known_poison(cls, name: str) -> str:
        return choose("poison", name.lower(), FORMS)

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(METHODS.check, names)))

    @field_validator("score_on")
    @classmethod
    def _known_part(cls, name: str) -> str:
        return choose("value of 'score-on'", name.lower(), ("test", "val"))

    @field_validator("seeds", mode="before")
    @classmethod
    def _no_ranges(cls, value: object) -> object:
        if re.search(r"\d\s*(-|\.\.|:)\s*\d", str(value)):
            raise InputError(f"setting 'seeds' is {value!r}, but it must list them, as in 0,1,2")
        return value

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(seeds))

    @model_validator(mode="after")
    def _someone_remains(self) -> Self:
        if self.request == "client" and self.leavers >= self.clients:
            raise InputError(
                f"setting 'leavers' is {self.leavers}, but one of the {self.clients} clients "
                f"must remain: it must be at most {self.clients - 1}"
            )
        return self
