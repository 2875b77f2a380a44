"""The `inline` engine: the ServerApp and the ClientApp in this process, with no start-up cost."""

import itertools
import json
import pkgutil
from collections.abc import Iterable
from typing import Any, NoReturn

import torch
from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid
from flwr.supercore.task_identity import TaskIdentity

from fedunlearn import wire
from fedunlearn.tasks import CLIENT_APP, RESULT, SERVER_APP, RunConfig, Task

_SERVER_NODE = 1
_run_ids, _message_ids = itertools.count(1), itertools.count(1)


class InlineGrid(Grid):
    """Calls the ClientApp directly. A call cannot be interrupted, so no time limit applies."""

    in_process = True

    def __init__(self, app: ClientApp, config: RunConfig, nodes: int = 1) -> None:
        run_id = next(_run_ids)
        # Flower stamps new messages from this, and sets it only in its own processes.
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = run_id, 1, _SERVER_NODE
        self.server_context = Context(run_id, _SERVER_NODE, {}, RecordDict(), config)
        self._app = app
        self._replies: dict[str, Message] = {}
        alike = {"num-partitions": nodes, wire.IN_PROCESS: self.in_process}
        self._contexts = {
            node: Context(run_id, node, {"partition-id": place, **alike}, RecordDict(), config)
            for place, node in enumerate(range(100, 100 + nodes))
        }

    def get_node_ids(self) -> list[int]:
        return list(self._contexts)

    def deliver(self, message: Message) -> Message | None:
        return self._app(message, self._contexts[message.metadata.dst_node_id])

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        keys = []
        for message in messages:
            keys.append(key := str(next(_message_ids)))
            vars(message.metadata)["_message_id"] = key  # as Flower's own grids do
            if reply := self.deliver(message):
                self._replies[key] = reply
        return keys

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        return [self._replies.pop(key) for key in message_ids if key in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        return self.pull_messages(self.push_messages(messages))

    def _unused(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("the inline grid only sends and receives")

    set_run = create_message = _unused
    run = property(_unused)


def run_inline(task: Task) -> Any:
    """Return the task's result."""
    grid = InlineGrid(pkgutil.resolve_name(CLIENT_APP), task.run_config())
    threads = torch.get_num_threads()
    try:
        pkgutil.resolve_name(SERVER_APP)(grid, grid.server_context)
    finally:
        torch.set_num_threads(threads)  # this may be a user's own program
    return json.loads(str(grid.server_context.state[RESULT][RESULT]))
