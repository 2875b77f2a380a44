"""Which node serves which member of a deployment. No other node is ever seated."""

from collections.abc import Collection, Mapping

from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid

from fedunlearn.deployment.keys import fingerprint
from fedunlearn.errors import FedunlearnError, InputError
from strategies.roll_call import RollCall
from strategies.seating import Seat


class Roster:
    """A member is the node that has its key or, if it has none yet, the node that has its name.

    The name under which the operator registered a node counts before the one that it claims.

    Attributes:
        keys: each member's key fingerprint, or "". Without TLS there are no lasting keys.
        enrolling: whether a member without a key is bound to the node that is found for it.
    """

    tries = 3

    def __init__(self, grid: Grid, keys: Mapping[str, str], *, enrolling: bool = False) -> None:
        self.keys, self.enrolling, self._grid = dict(keys), enrolling, grid
        self.by_name_alone = getattr(grid, "_insecure", False)  # Flower has no public way to ask
        self._online: dict[Seat, NodeInfo] = {}
        self._roll = RollCall(grid, self.tries)

    def find(self, clients: Collection[str]) -> dict[str, Seat]:
        nodes = self._grid.get_nodes()
        self._online = {Seat(node.node_id, node.last_activated_at): node for node in nodes}
        by_key = {fingerprint(node.public_key): seat for seat, node in self._online.items()}
        unbound = [name for name in clients if not self.keys.get(name)]
        if unbound and not (self.enrolling or self.by_name_alone):
            raise InputError(f"{unbound[0]} is bound to no key. Give it one with `rebind`.")
        seats = {name: by_key[key] for name in clients if (key := self.keys.get(name)) in by_key}
        for name, seat in seats.items():
            if (registered := self._online[seat].name) not in ("", name):
                raise InputError(f"the key for {name} is registered as {registered!r}.")
        for name, seat in self._find_by_name(unbound).items():
            seats[name] = seat
            if not self.by_name_alone:
                self.keys[name] = fingerprint(self._online[seat].public_key)
        return seats

    def explain(self, clients: Collection[str]) -> str:
        if any(self._roll.is_open(name) for name in clients if not self.keys.get(name)):
            return ""
        others = [
            f"node {seat.node} is registered as {node.name!r}, "
            + ("but with another key" if node.name in self.keys else "which is no member's name")
            if node.name
            else f"node {seat.node} {self._roll.account_of(seat)}"
            for seat, node in self._free().items()
            if self._roll.claims.get(seat) not in self.keys.keys() - clients
        ]
        return f"not online ({'; '.join(others[:10])})" if others else "not online"

    def _free(self) -> dict[Seat, NodeInfo]:
        """The nodes that are online, and neither a member's nor a leaver's."""
        bound = set(self.keys.values())
        return {s: n for s, n in self._online.items() if fingerprint(n.public_key) not in bound}

    def _find_by_name(self, names: list[str]) -> dict[str, Seat]:
        free = self._free()
        found = {name: [s for s, node in free.items() if node.name == name] for name in names}
        if unregistered := [name for name, seats in found.items() if not seats]:
            self._roll.call([seat for seat, node in free.items() if not node.name])
            found |= {name: self._roll.claimants(name) for name in unregistered}
        for name, seats in found.items():
            if len(seats) > 1:
                raise FedunlearnError(
                    f"the nodes {seats[0].node} and {seats[1].node} both go by the name {name}, "
                    "so neither is used. Stop the wrong one, or register each under its own name."
                )
        return {name: seats[0] for name, seats in found.items() if seats}
