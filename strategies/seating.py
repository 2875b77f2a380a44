"""Which node serves which client, where the nodes are simulated."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedunlearn import wire
from fedunlearn.errors import FedunlearnError, InputError

IF_SLOW = "If they are only slow, raise the setting 'timeout'."


class Seat(NamedTuple):
    """A node, and since when it has been online: a restarted node has lost what it was sent."""

    node: int
    since: str = ""


class Seating(Protocol):
    @property
    def tries(self) -> int:
        """How often a client may fail in one exchange."""

    def find(self, clients: Collection[str]) -> Mapping[str, Seat]:
        """Return the seats of those clients that can be reached now."""

    def explain(self, clients: Collection[str]) -> str:
        """Say why these clients have no seat; "" if that is not known yet."""


@dataclass(frozen=True)
class FixedSeats:
    """One node may serve several clients. A simulated client that has failed would fail again."""

    nodes: Mapping[str, int]
    tries: int = 1

    def find(self, clients: Collection[str]) -> dict[str, Seat]:
        return {client: Seat(self.nodes[client]) for client in clients}

    def explain(self, clients: Collection[str]) -> str:
        return ""


def roll_call(node: int) -> Message:
    return Message(RecordDict(), node, wire.ROLL_CALL)


def answer_in(reply: Message) -> Mapping[str, Any]:
    """What a node said of itself in a roll call."""
    return reply.content.config_records.get("node", {})


def seat_clients(grid: Grid, clients: Sequence[str], timeout: float) -> FixedSeats:
    """Wait for all simulated nodes, however many there are, and deal the clients out to them."""
    deadline = time.monotonic() + timeout
    places: dict[int, int] = {}
    expected = 1
    while len(places) < expected:
        if time.monotonic() > deadline:
            raise FedunlearnError(
                f"only {len(places)} nodes answered within {timeout:g} s. {IF_SLOW}"
            )
        new = set(grid.get_node_ids()) - set(places.values())
        for reply in grid.send_and_receive(list(map(roll_call, new)), timeout=timeout):
            node = reply.metadata.src_node_id
            if reply.has_error():
                raise wire.unpack_error(reply.error, [f"node {node}"])
            if "partition-id" not in (place := answer_in(reply)):
                raise InputError(
                    f"node {node} is a member's, but this task simulates its clients. On members' "
                    "nodes, name a 'task' of the life cycle and a 'store', and no 'federation'."
                )
            places[place["partition-id"]] = node
            expected = place["num-partitions"]
        if not new:
            time.sleep(0.1)
    return FixedSeats({client: places[index % expected] for index, client in enumerate(clients)})
