"""The one round loop."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from logging import INFO
from typing import ClassVar

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy
from flwr.supercore import log

from fedunlearn import wire
from fedunlearn.errors import DivergedError
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, is_finite
from strategies.federation import Call, Federation
from strategies.stopping import Patience


class RoundStrategy(Strategy):
    """A Flower strategy in two methods: `plan` a round's call, and `combine` its replies.

    Unlike Flower's own strategies, it never samples clients and never goes on without one.
    """

    title: ClassVar[str]

    def __init__(self, federation: Federation) -> None:
        self.federation = federation
        self._in_flight: tuple[Call, Weights] | None = None

    @abstractmethod
    def plan(self, server_round: int, weights: Weights) -> Call:
        """Say who does what in this round, counted from 1."""

    @abstractmethod
    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        """Return the weights that follow from those that the round started with."""

    def measure(self, replies: Mapping[str, Parcel]) -> dict[str, float]:
        """Return the round's figures. They describe the weights that it started with."""
        return {}

    def run(self, weights: Weights, rounds: int, patience: Patience | None = None) -> Weights:
        """Run all rounds and return the last weights or, with `patience`, the best."""
        arrays, config, grid = wire.pack_weights(weights), ConfigRecord(), self.federation.grid
        console, numbers = self.federation.console, range(1, rounds + 1)
        with console.progress(numbers, self.title, may_stop=patience is not None) as progress:
            for server_round in progress:
                messages = self.configure_train(server_round, arrays, config, grid)
                sent = arrays
                arrays, metrics = self.aggregate_train(
                    server_round, self.federation.exchange(messages)
                )
                if patience and patience.is_exhausted(sent, metrics):
                    break
        return wire.unpack_weights(patience.best if patience else arrays)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        weights = wire.unpack_weights(arrays)
        call = self.plan(server_round, weights)
        self._in_flight = call, weights
        return self.federation.address(call)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        if self._in_flight is None:
            raise RuntimeError("aggregate_train needs a configure_train before it")
        call, weights = self._in_flight
        parcels = self.federation.read(call, replies)
        combined = self.combine(call, weights, parcels)
        if not is_finite(combined):
            raise DivergedError(f"{self.title}, round {server_round}: NaN or infinite weights")
        return wire.pack_weights(combined), MetricRecord({**self.measure(parcels)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Send nothing: validation rides on the training messages."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        log(INFO, "\t└──> %s", self.title)
