"""Where a node finds its clients' data: a member's own folder, a federation's, or a data set.

A host is only a cache: any process can rebuild it from its context and a message.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol

from flwr.app import Context

from fedunlearn.catalog import BACKBONES
from fedunlearn.devices import cores
from fedunlearn.errors import InputError
from fedunlearn.files import make_private_folder
from fedunlearn.member.cache import purge_graph
from fedunlearn.member.holding import Briefing, TableHolding
from fedunlearn.member.site import SiteHolding
from fedunlearn.member.source import Source
from fedunlearn.memory import Shelf
from fedunlearn.randomness import Dice
from fedunlearn.steps import Client
from fedunlearn.store.states import state_of
from fedunlearn.tasks import Task
from fedunlearn.vocabulary import Marks
from fedunlearn.wire import IN_PROCESS, Header


class Host(Protocol):
    def client(self, name: str, header: Header) -> AbstractContextManager[Client]:
        """For one step. Several threads may ask at once, each for another client."""


class SiteHost:
    """A member's machine. It knows its `--node-config`, and never looks at the run config."""

    def __init__(self, config: Mapping[str, object]) -> None:
        self._config = {key: str(config.get(key, "")) for key in ("name", "data", "state")}

    @contextmanager
    def client(self, name: str, header: Header) -> Iterator[Client]:
        if lacking := [key for key, value in self._config.items() if not value]:
            raise InputError(f"{name}: its SuperNode has no '{lacking[0]}' in --node-config.")
        if (own := self._config["name"]) != name:
            raise InputError(f"{name}: its SuperNode has the name {own!r} in --node-config.")
        data, state = (Path(self._config[key]).expanduser() for key in ("data", "state"))
        make_private_folder(state, f"{name}: its state folder")
        if not (expected := header.fingerprints.get(name, "")):
            purge_graph(state)  # a task begins
        briefing = Briefing.model_validate_json(header.briefing)
        source, marks = Source(data, name, briefing.columns, state), _marks(name, header)
        yield _client(SiteHolding(source, briefing, marks, header.seed, state, expected), header)


class FolderHost:
    """Holds each client to one state of its folder, which it reads again if it had no room."""

    def __init__(self, task: Task, shelf: Shelf) -> None:
        self._federation, self._store = Path(task.federation), Path(task.store)
        self._has_store, self._shelf = bool(task.store), shelf
        self._sources: dict[str, Source] = {}
        self._holdings: dict[str, TableHolding] = {}
        self._parse, self._lock = cache(Briefing.model_validate_json), threading.Lock()

    @contextmanager
    def client(self, name: str, header: Header) -> Iterator[Client]:
        with self._lock:
            briefing = self._parse(header.briefing)
        held, marks = self._holdings.pop(name, None), _marks(name, header)
        if held is None or held.briefing is not briefing or held.told != marks:
            state = state_of(self._store, name)
            folder, book = self._federation / name, state if self._has_store else None
            source = self._sources.setdefault(name, Source(folder, name, briefing.columns, book))
            source.require_unchanged(header.fingerprints.get(name, source.fingerprint))
            held = TableHolding(source, briefing, marks, header.seed, state)
        yield _client(held, header)
        if self._shelf.keeps(name, held.size, held.device):
            self._holdings[name] = held
        else:
            held.source.release()


class SimulationHost:
    """Its briefing is an experiment's settings, which change in the course of a suite."""

    def __init__(self, processes: int) -> None:
        from fedunlearn.simulation.clients import Simulation

        self._simulation = Simulation(processes)

    @contextmanager
    def client(self, name: str, header: Header) -> Iterator[Client]:
        dice = Dice(header.seed, name, header.round)
        yield self._simulation.client(header.briefing, dice, erased=name in header.marks)


def host_for(context: Context) -> Host:
    if "name" in context.node_config or "partition-id" not in context.node_config:
        return SiteHost(context.node_config)
    # Ray starts an actor for each core at most, and any of them may get any node's messages.
    processes = 1 if context.node_config.get(IN_PROCESS) else cores()
    return _host(context.run_id, tuple(context.run_config.items()), processes)


@lru_cache(maxsize=1)
def _host(run_id: int, config: tuple[tuple[str, object], ...], processes: int) -> Host:
    task = Task.read(dict(config))
    return FolderHost(task, Shelf(processes)) if task.federation else SimulationHost(processes)


def _marks(name: str, header: Header) -> Marks | None:
    return Marks(*header.marks[name]) if name in header.marks else None


def _client(holding: TableHolding, header: Header) -> Client:
    dice = Dice(header.seed, holding.source.client, header.round)
    return Client(holding, BACKBONES.load(holding.briefing.backbone), dice)
