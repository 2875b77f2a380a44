"""What approximate methods need done, or kept, while the model is trained."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from fedunlearn.errors import DivergedError
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.policy import new_policy
from fedunlearn.weights import Weights, add, scale
from strategies.fedavg import TrainingRound
from strategies.federation import Cost
from strategies.job import Job
from strategies.sampler_training import SamplerTraining

# Each client's own record stands under its name; what all of them made, under this key.
SHARED = ""

Records = dict[str, Weights]


class History(ABC):
    """One kind of record. It may `watch` every round of training, and then `finish`."""

    name: ClassVar[str]
    seconds = 0.0

    def __call__(self, seen: TrainingRound) -> None:
        started = time.perf_counter()
        self.watch(seen)
        self.seconds += time.perf_counter() - started

    def watch(self, seen: TrainingRound) -> None:  # noqa: B027 (optional, not abstract)
        """Look at one round of training."""

    @abstractmethod
    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        """Return what is to be kept, now that `model` is trained."""


class Sampler(History):
    """The policy of Algorithm 2."""

    name = "sampler"
    remembers = ()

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

    def watch(self, seen: TrainingRound) -> None:
        for client, returned in seen.returned.items():
            update = scale(add(returned, seen.sent, -1), seen.shares[client])
            self._sums[client] = add(self._sums[client], update) if client in self._sums else update

    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        return self._sums


@dataclass(frozen=True)
class Trained:
    """A model, what it cost, and beside it each history by name, with the seconds that it took."""

    model: Weights
    cost: Cost
    histories: dict[str, Records | DivergedError]
    seconds: dict[str, float]

    def kept(self, kinds: Iterable[type[History]]) -> dict[str, Records]:
        """A history that diverged fails only those who ask for it."""
        kept = {}
        for kind in kinds:
            records = self.histories[kind.name]
            if isinstance(records, DivergedError):
                raise DivergedError(f"the {kind.name}, at {records}")
            kept[kind.name] = records
        return kept


def train_keeping(job: Job, clients: Sequence[str], kinds: Iterable[type[History]]) -> Trained:
    """Train a model and keep these histories, whose time is not counted as training's."""
    histories = [kind() for kind in dict.fromkeys(kinds)]
    with job.federation.meter() as cost:
        model = job.train(clients, watchers=histories)
    seconds = {history.name: history.seconds for history in histories}
    cost.seconds -= sum(seconds.values())

    kept: dict[str, Records | DivergedError] = {}
    for history in histories:
        with job.federation.meter() as finishing:
            try:
                kept[history.name] = history.finish(job, clients, model)
            except DivergedError as error:
                kept[history.name] = error
        seconds[history.name] += finishing.seconds
    return Trained(model, cost, kept, seconds)
