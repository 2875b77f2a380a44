"""A deployment in this process: the two apps are real, and only Flower's network is imitated."""

import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

from flwr.app import Context, RecordDict
from flwr.proto.node_pb2 import NodeInfo

from client_app.app import app as client_app
from fedunlearn import api, wire
from fedunlearn.deployment.keys import new_key_pair, read_public_key
from fedunlearn.engines.inline import InlineGrid
from fedunlearn.tasks import RESULT
from server_app.app import app as server_app
from tests.banks import QUICK, write_federation

_numbers = itertools.count(1000)
HASTY = {"timeout": 0.3}


@dataclass(eq=False)
class Node:
    """`fault(message, answer)` stands between the two, and returns a reply or None."""

    config: dict
    key_file: Path
    registered_as: str
    id: int = field(default_factory=_numbers.__next__)
    since: str = "first start"
    online: bool = True
    fault: object = None
    received: list = field(default_factory=list)

    @property
    def state(self):
        return Path(self.config["state"])

    @property
    def files(self):
        """Those in its state folder, but for its pseudonyms."""
        return sorted(path.name for path in self.state.iterdir() if path.name != "erasures")

    @property
    def steps(self):
        """The name and round of each step that it was sent."""
        orders = [m for m in self.received if m.metadata.message_type == wire.STEP]
        headers = [wire.unpack_header(order.content) for order in orders]
        return [(header.step.partition(":")[2], header.round) for header in headers]

    def die_at(self, step, number=0):
        def fault(message, answer):
            if self.steps[-1:] != [(step, number)]:
                return answer(message)
            self.online, self.fault = False, None
            return None

        self.fault = fault


class Sites:
    """Stands in for the SuperLink of every `api.Deployment`."""

    def __init__(self, folder, clients, monkeypatch, *, insecure=False, named=True):
        self.folder, self.insecure, self.named, self.nodes = folder, insecure, named, []
        self.federation = write_federation(folder / "banks", clients)
        self.members = {name: self.add(name) for name in clients}
        self.deployment = api.Deployment("link", list(clients))
        monkeypatch.setattr("fedunlearn.engines.superlink.run_deployed", self.run)

    def __getitem__(self, name):
        return self.members[name]

    def add(self, name, *, data=None, registered_as=None):
        home = self.folder / f"machine-{len(self.nodes)}"
        home.mkdir()
        (home / "key.pub").write_bytes(new_key_pair()[1])
        data = str(self.federation / (data or name))
        if registered_as is None:
            registered_as = name if self.named and not self.insecure else ""
        config = {"name": name, "data": data, "state": str(home / "state")}
        self.nodes.append(Node(config, home / "key.pub", registered_as))
        return self.nodes[-1]

    def train(self, settings=None, **how):
        settings = QUICK | (settings or {})
        return api.train(self.deployment, self.folder / "store", settings=settings, **how)

    def run(self, task, config=None, typed=None):
        grid = SiteGrid(self, config or task.run_config(), typed)
        server_app(grid, grid.server_context)
        state = grid.server_context.state
        return json.loads(state[RESULT][RESULT]) if RESULT in state else None


class SiteGrid(InlineGrid):
    in_process = False

    def __init__(self, sites, config, typed):
        super().__init__(client_app, config)
        self._sites, self._insecure, self.override_config = sites, sites.insecure, typed

    @property
    def run(self):
        return self

    def get_nodes(self):
        return [
            NodeInfo(
                node_id=node.id,
                public_key=read_public_key(node.key_file),
                name=node.registered_as,
                last_activated_at=node.since,
            )
            for node in self._sites.nodes
            if node.online
        ]

    def get_node_ids(self):
        return [node.node_id for node in self.get_nodes()]

    def deliver(self, message):
        (node,) = (node for node in self._sites.nodes if node.id == message.metadata.dst_node_id)
        node.received.append(message)
        # A member is given no run config here, so it cannot depend on a path of the server's.
        self._contexts[node.id] = Context(1, node.id, node.config, RecordDict(), {})
        return node.fault(message, super().deliver) if node.fault else super().deliver(message)
