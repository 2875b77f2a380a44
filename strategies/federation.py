"""The one way to ask clients for anything."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from flwr.app import DEFAULT_TTL, Message
from flwr.serverapp import Grid

from fedunlearn import wire
from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.steps import Parcel, Step
from fedunlearn.store.checkpoints import Checkpoints
from fedunlearn.vocabulary import Marks
from fedunlearn.weights import is_finite
from strategies.exchange import Exchange, by_seat
from strategies.seating import Seat, Seating

IN_FLIGHT_BYTES = 64 * 2**20
# Until the size of a step's replies is known.
FIRST_BATCH = 32


@dataclass(frozen=True)
class Call:
    """One exchange: `clients` are to run `step` on `order`, with what is `personal` to each.

    `reply_bytes` is for a step whose reply is far larger than its order.
    """

    step: Step
    clients: Sequence[str]
    order: Parcel = field(default_factory=Parcel)
    round: int = 0
    personal: Mapping[str, Parcel] = field(default_factory=dict)
    reply_bytes: int = 0

    def order_for(self, client: str) -> Parcel:
        return self.order | self.personal.get(client, Parcel())


@dataclass
class Cost:
    rounds: int = 0
    seconds: float = 0.0
    bytes: int = 0


@dataclass
class Federation:
    """Owns the `Grid`. It returns every reply, in the order of the clients' names, or raises.

    Attributes:
        seed, briefing, fingerprints, marks: sent with every order, see `wire.Header`.
        checkpoints: where rounds are saved, if they are.
    """

    grid: Grid
    seating: Seating
    timeout: float
    console: Console = field(default_factory=Console)
    seed: int = 0
    briefing: str = ""
    fingerprints: dict[str, str] = field(default_factory=dict)
    marks: dict[str, Marks] = field(default_factory=dict)
    checkpoints: Checkpoints | None = None
    _total: Cost = field(default_factory=Cost)
    _reply_bytes: dict[str, int] = field(default_factory=dict)

    def ask(self, call: Call, *, answered: set[str] | None = None) -> dict[str, Parcel]:
        """`answered` gets the names as they come, for a caller that needs them if others fail."""
        return dict(self.stream(call, answered))

    def stream(self, call: Call, answered: set[str] | None = None) -> Iterator[tuple[str, Parcel]]:
        """As `ask`, but it calls only as many clients at a time as `IN_FLIGHT_BYTES` allows."""
        write, read = partial(self._write, call), partial(_read, call)
        waiting = sorted(set(call.clients))
        self.charge(Cost(rounds=1))
        while waiting:
            count, parcels = self._batch_size(call), dict[str, Parcel]()
            batch, waiting = waiting[:count], waiting[count:]
            parties = self.grid, self.seating, self.timeout, self.console
            try:
                Exchange(*parties, write, read, parcels).run(batch)
            finally:
                if answered is not None:
                    answered.update(parcels)
            self._count(call, parcels)
            for client in batch:
                yield client, parcels.pop(client)

    def address(self, call: Call) -> list[Message]:
        """The first half of `ask`, for Flower's own loop, which sends the messages itself."""
        return self._write(call, by_seat(self.seating.find(call.clients)))

    def accept(self, call: Call, replies: Iterable[Message]) -> dict[str, Parcel]:
        """The second half of `ask`, which tries nothing again."""
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        parcels: dict[str, Parcel] = {}
        for seat, clients in by_seat(self.seating.find(call.clients)).items():
            parcels |= _read(call, by_node[seat.node], clients) if seat.node in by_node else {}
        if silent := sorted(set(call.clients) - set(parcels)):
            raise FedunlearnError(f"no reply from {', '.join(silent)}")
        self.charge(Cost(rounds=1))
        self._count(call, parcels)
        return dict(sorted(parcels.items()))

    def charge(self, cost: Cost) -> None:
        self._total.rounds += cost.rounds
        self._total.seconds += cost.seconds
        self._total.bytes += cost.bytes

    def spent_since(self, start: Cost | None = None) -> Cost:
        """Without `start`, a reading that serves as one."""
        start, total = start or Cost(), self._total
        seconds = total.seconds + time.perf_counter() - start.seconds
        return Cost(total.rounds - start.rounds, seconds, total.bytes - start.bytes)

    @contextmanager
    def meter(self, so_far: Cost | None = None) -> Iterator[Cost]:
        """Yield a cost that is filled in when the block ends: the block's, on top of `so_far`."""
        cost, start = Cost(), self.spent_since(so_far)
        yield cost
        vars(cost).update(vars(self.spent_since(start)))

    def _write(self, call: Call, seats: Mapping[Seat, list[str]]) -> list[Message]:
        """One message for each node, however many of the clients it serves."""
        if not seats:
            return []
        here = getattr(self.grid, "in_process", False)
        order, messages = wire.pack({"order": call.order}, in_process=here), []
        for seat, clients in seats.items():
            own = {name: self.fingerprints[name] for name in clients if name in self.fingerprints}
            marks = {name: self.marks[name] for name in clients if name in self.marks}
            header = wire.Header(
                call.step.name, clients, self.seed, call.round, self.briefing, own, marks
            )
            personal = {name: call.personal[name] for name in clients if name in call.personal}
            content = wire.pack_order(header, order, personal, in_process=here)
            messages.append(Message(content, seat.node, wire.STEP, ttl=DEFAULT_TTL + self.timeout))
        return messages

    def _batch_size(self, call: Call) -> int:
        seen = self._reply_bytes.get(call.step.name, 0)
        fitting = max(1, IN_FLIGHT_BYTES // max(seen, call.reply_bytes, wire.size(call.order)))
        return fitting if seen else min(fitting, FIRST_BATCH)

    def _count(self, call: Call, parcels: Mapping[str, Parcel]) -> None:
        shared, replies = wire.size(call.order), [wire.size(own) for own in parcels.values()]
        orders = [wire.size(call.order_for(c)) if c in call.personal else shared for c in parcels]
        self._reply_bytes[call.step.name] = max(self._reply_bytes.get(call.step.name, 0), *replies)
        self.charge(Cost(bytes=sum(orders) + sum(replies)))


def _read(call: Call, reply: Message, clients: list[str]) -> dict[str, Parcel]:
    if reply.has_error():
        raise wire.unpack_error(reply.error, clients)
    parcels = {}
    for client in clients:
        try:
            parcels[client] = parcel = wire.unpack(reply.content, client)
            if not _is_finite(parcel):
                raise DivergedError(f"{client}, round {call.round}: NaN or infinite values")
            call.step.check(call.order_for(client), parcel)
        except wire.MALFORMED as error:
            cause = f"no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
            raise FedunlearnError(
                f"{client}, round {call.round}: a reply of the wrong shape: {cause[:200]}"
            ) from None
    return parcels


def _is_finite(parcel: Parcel) -> bool:
    try:
        json.dumps(parcel.values, allow_nan=False)
    except ValueError:
        return False
    return all(map(is_finite, parcel.arrays.values()))
