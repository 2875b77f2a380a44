"""What approximate methods need done, or kept, while the model is trained."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from fedunlearn.errors import DivergedError
from fedunlearn.personal import shared_part
from fedunlearn.regen.options import RegenOptions, SamplerOptions
from fedunlearn.regen.policy import new_policy
from fedunlearn.settings import Settings
from fedunlearn.weights import Weights, add, scale
from strategies.fedavg import TrainingRound
from strategies.job import Job
from strategies.request import Request
from strategies.sampler_training import SamplerTraining
from strategies.training import train

# Each client's own record stands under its name; what all of them made, under this key.
SHARED = ""

Records = dict[str, Weights]


class History(ABC):
    """One kind of record. It may `watch` every round of training, and then `finish`.

    Attributes:
        needs_averaging: whether it means anything only with a trainer that averages.
        outlives_request: whether a store may keep the others' records once a client has left.
    """

    name: ClassVar[str]
    needs_averaging, outlives_request = False, True
    seconds = 0.0
    failure: Exception | None = None

    def __call__(self, seen: TrainingRound) -> None:
        started = time.perf_counter()
        try:
            self.watch(seen)
        except Exception as error:  # it is to fail those who need this history, and not training
            self.failure = self.failure or error
        self.seconds += time.perf_counter() - started

    def depends_on(self, settings: Settings) -> Hashable:
        """What `finish` reads of the settings. A suite finishes again only where this changes."""
        return settings.model_dump_json()

    @staticmethod
    def read_by(request: Request) -> Sequence[str]:
        """Whose records it takes to serve `request`."""
        return request.members

    def watch(self, seen: TrainingRound) -> None:  # noqa: B027 (optional, not abstract)
        """Look at one round of training."""

    @abstractmethod
    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        """Return what is to be kept, now that `model` is trained."""


class Sampler(History):
    """The policy of Algorithm 2."""

    name = "sampler"

    @staticmethod
    def read_by(request: Request) -> Sequence[str]:
        return [SHARED]

    def depends_on(self, settings: Settings) -> Hashable:
        options = settings.options_of("regen", RegenOptions)
        return options.model_dump_json(include=set(SamplerOptions.model_fields))

    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        options = job.settings.options_of("regen", RegenOptions)
        training = SamplerTraining(job.federation, clients, model, options)
        start = new_policy(job.features, job.dice("initial policy"))
        return {SHARED: training.run(start, options.sampler_rounds)}


class UpdateSums(History):
    """For each client, Σ p_i (w_i - w) over the rounds: how far it has moved the model."""

    name = "updates"
    remembers = ("_sums",)

    def __init__(self) -> None:
        self._sums: Records = {}

    @staticmethod
    def read_by(request: Request) -> Sequence[str]:
        return request.leavers

    def watch(self, seen: TrainingRound) -> None:
        for client, returned in seen.returned.items():
            update = scale(add(returned, seen.sent, -1), seen.shares[client])
            self._sums[client] = add(self._sums[client], update) if client in self._sums else update

    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        return self._sums


@dataclass(frozen=True)
class Kept:
    """Histories by name, and the seconds that they took."""

    records: dict[str, Records]
    seconds: float


class WatchedTraining:
    """Trains a model, watched by these histories. Their time is not counted as training's."""

    def __init__(self, job: Job, clients: Sequence[str], kinds: Iterable[type[History]]) -> None:
        self._clients, self._histories = clients, {kind: kind() for kind in kinds}
        self._finished: dict[Hashable, tuple[Records, float]] = {}
        watchers = [own for kind, own in self._histories.items() if kind.watch is not History.watch]
        with job.federation.meter() as self.cost:
            self.model = train(job, clients, watchers)
        self.cost.seconds -= sum(history.seconds for history in self._histories.values())

    def kept(self, job: Job, kinds: Iterable[type[History]]) -> Kept:
        """Finish these histories, as `job`'s settings want them."""
        finished = {kind.name: self._finish(job, self._histories[kind]) for kind in kinds}
        seconds = math.fsum(seconds for _, seconds in finished.values())
        return Kept({name: records for name, (records, _) in finished.items()}, seconds)

    def _finish(self, job: Job, history: History) -> tuple[Records, float]:
        if history.failure:
            raise history.failure
        if (key := (history, history.depends_on(job.settings))) not in self._finished:
            with job.federation.meter() as cost:
                try:
                    records = history.finish(job, self._clients, shared_part(self.model))
                except DivergedError as error:
                    raise DivergedError(f"the {history.name}, at {error}") from None
            self._finished[key] = records, history.seconds + cost.seconds
        return self._finished[key]
