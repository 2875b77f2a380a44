"""The one way to ask clients for anything."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedunlearn import wire
from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.steps import Parcel, Step
from fedunlearn.weights import is_finite


@dataclass(frozen=True)
class Call:
    """One exchange: `clients` are to run `step` on `order`."""

    step: Step
    clients: Sequence[str]
    order: Parcel = field(default_factory=Parcel)
    round: int = 0


@dataclass
class Cost:
    rounds: int = 0
    seconds: float = 0.0
    bytes: int = 0


@dataclass
class Federation:
    """Owns the `Grid`. It returns every reply, in the order of the clients' names, or raises.

    Attributes:
        nodes: the node that serves each client; one node may serve several.
        seed, briefing: sent with every order, see `wire.Header`.
    """

    grid: Grid
    nodes: Mapping[str, int]
    timeout: float
    console: Console = field(default_factory=Console)
    seed: int = 0
    briefing: str = ""
    _total: Cost = field(default_factory=Cost)

    def ask(self, call: Call) -> dict[str, Parcel]:
        return self.read(call, self.exchange(self.address(call)))

    def address(self, call: Call) -> list[Message]:
        """Write one message for each node that serves any of the call's clients."""
        order = wire.pack({"order": call.order})
        messages = []
        for node, clients in self._by_node(call.clients).items():
            header = wire.Header(call.step.name, clients, self.seed, call.round, self.briefing)
            messages.append(Message(wire.pack_order(header, order), node, wire.STEP))
        return messages

    def exchange(self, messages: Iterable[Message]) -> list[Message]:
        self._total.rounds += 1
        return list(self.grid.send_and_receive(messages, timeout=self.timeout))

    def read(self, call: Call, replies: Iterable[Message]) -> dict[str, Parcel]:
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        parcels = {}
        for node, clients in self._by_node(call.clients).items():
            reply = by_node.get(node)
            if reply is not None and reply.has_error():
                raise wire.unpack_error(reply.error, clients)
            for client in clients:
                if reply and (parcel := wire.unpack(reply.content, client)):
                    parcels[client] = parcel
        if silent := sorted(set(call.clients) - set(parcels)):
            raise FedunlearnError(
                f"no reply from {', '.join(silent)} within {self.timeout:g} s. "
                "If they are only slow, raise the setting 'timeout'."
            )
        for client, parcel in parcels.items():
            if not all(map(is_finite, parcel.arrays.values())):
                raise DivergedError(f"{client}, round {call.round}: NaN or infinite weights")
        self._total.bytes += len(parcels) * wire.size(call.order)
        self._total.bytes += sum(map(wire.size, parcels.values()))
        return dict(sorted(parcels.items()))

    @contextmanager
    def meter(self) -> Iterator[Cost]:
        """Yield a cost that is filled in when the block ends."""
        cost = Cost(-self._total.rounds, -time.perf_counter(), -self._total.bytes)
        yield cost
        cost.rounds += self._total.rounds
        cost.seconds += time.perf_counter()
        cost.bytes += self._total.bytes

    def _by_node(self, clients: Iterable[str]) -> dict[int, list[str]]:
        grouped: dict[int, list[str]] = {}
        for client in sorted(clients):
            grouped.setdefault(self.nodes[client], []).append(client)
        return grouped


def seat_clients(grid: Grid, clients: Sequence[str], timeout: float) -> dict[str, int]:
    """Wait for all simulated nodes, however many there are, and deal the clients out to them."""
    deadline = time.monotonic() + timeout
    places: dict[int, int] = {}
    expected = 1
    while len(places) < expected:
        if time.monotonic() > deadline:
            raise FedunlearnError(
                f"only {len(places)} nodes answered within {timeout:g} s. "
                "If they are only slow, raise the setting 'timeout'."
            )
        new = set(grid.get_node_ids()) - set(places.values())
        calls = [Message(RecordDict(), node, wire.ROLL_CALL) for node in new]
        for reply in grid.send_and_receive(calls, timeout=timeout):
            node = reply.metadata.src_node_id
            if reply.has_error():
                raise wire.unpack_error(reply.error, [f"node {node}"])
            if place := wire.unpack(reply.content, "node"):
                places[place.values["partition-id"]] = node
                expected = place.values["num-partitions"]
        if not new:
            time.sleep(0.1)
    return {client: places[index % expected] for index, client in enumerate(clients)}
