"""The one round loop."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from logging import INFO

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy
from flwr.supercore import log

from fedunlearn import wire
from fedunlearn.errors import DivergedError
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, is_finite
from strategies.adding_up import AddedUp
from strategies.federation import Call, Federation
from strategies.resuming import Bookmark
from strategies.stopping import Patience


class RoundStrategy(Strategy):
    """A Flower strategy in two methods: `plan` a round's call, and `combine` its replies.

    Unlike Flower's own strategies, it never samples clients and never goes on without one. To
    be resumed after a crash it says what it `remembers`; see `strategies.resuming`.
    """

    title: str

    def __init__(self, federation: Federation) -> None:
        self.federation = federation
        self._in_flight: tuple[Call, Weights] | None = None

    @abstractmethod
    def plan(self, server_round: int, weights: Weights) -> Call:
        """Say who does what in this round, counted from 1."""

    @abstractmethod
    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        """Return the weights that follow from those that the round started with, unchanged."""

    def collect(self, call: Call, replies: Iterable[tuple[str, Parcel]]) -> Mapping[str, Parcel]:
        """Take the replies as they come. Of the groups that a class `adds_up`, keep only the sum.

        That is not inherited, since a subclass may need each client's own.
        """
        return AddedUp(replies, vars(type(self)).get("adds_up", {}))

    def measure(self, replies: Mapping[str, Parcel]) -> dict[str, float]:
        """Return the round's figures. They describe the weights that it started with."""
        return {}

    def helpers(self) -> list[object]:
        """What else changes from round to round."""
        return []

    def run(self, weights: Weights, rounds: int, patience: Patience | None = None) -> Weights:
        """Run all rounds and return the last weights or, with `patience`, the best."""
        if not is_finite(weights):  # or the first client to get them would be blamed
            raise DivergedError(f"{self.title} was given NaN or infinite weights")
        console, parties = self.federation.console, [self, *self.helpers()]
        bookmark = Bookmark(self.federation, weights, [*parties, *filter(None, [patience])])
        done, weights = bookmark.resume()
        if done:
            console.note(f"{self.title}: going on after round {done}")
        numbers = range(done + 1, rounds + 1)
        with console.progress(numbers, self.title, may_stop=patience is not None) as progress:
            for server_round in progress:
                if patience and patience.is_exhausted:
                    break
                call, sent = self.plan(server_round, weights), weights
                weights, figures = self._conclude(call, sent, self.federation.stream(call))
                if patience:
                    patience.watch(sent, figures)
                bookmark.save(server_round, weights)
        return patience.best if patience else weights

    def _conclude(
        self, call: Call, weights: Weights, coming: Iterable[tuple[str, Parcel]]
    ) -> tuple[Weights, dict[str, float]]:
        replies = self.collect(call, coming)
        combined = self.combine(call, weights, replies)
        if not is_finite(combined):
            raise DivergedError(f"{self.title}, round {call.round}: NaN or infinite weights")
        return combined, self.measure(replies)

    # What follows lets Flower's own loop, `start`, run the same rounds.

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
        accepted = self.federation.accept(call, replies)
        combined, figures = self._conclude(call, weights, accepted.items())
        return wire.pack_weights(combined), MetricRecord({**figures})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Send nothing: validation rides on the training messages."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        log(INFO, "\t└──> %s", self.title)
