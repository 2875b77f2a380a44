"""What one process keeps between the messages of a run: its clients' graphs, on their device.

A host is only a cache: any process can rebuild it from the run config and a message.
"""

from functools import lru_cache
from pathlib import Path

from flwr.app import Context

from fedunlearn.catalog import BACKBONES
from fedunlearn.devices import pick_device
from fedunlearn.randomness import Dice
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation import Simulation
from fedunlearn.steps import Client
from fedunlearn.store.writer import CLIENTS
from fedunlearn.tables.folder import read_folder
from fedunlearn.tables.holding import Briefing, TableHolding
from fedunlearn.tasks import Task
from fedunlearn.wire import Header


class SimulationHost:
    def __init__(self, task: Task) -> None:
        settings = ExperimentSettings.parse(task.settings)
        self._backbone = BACKBONES.load(settings.backbone)
        self._simulation = Simulation(settings, pick_device(settings.device))

    def client(self, name: str, header: Header) -> Client:
        holding = self._simulation.holding(name, header.seed)
        return Client(holding, self._backbone, Dice(header.seed, name, header.round))


class TableHost:
    """Reads a client's folder once, so that a run sees one state of it."""

    def __init__(self, task: Task) -> None:
        self._federation, self._states = Path(task.federation), Path(task.store, CLIENTS)
        self._holdings: dict[str, TableHolding] = {}
        self._parse = lru_cache(maxsize=1)(Briefing.model_validate_json)

    def client(self, name: str, header: Header) -> Client:
        briefing, held = self._parse(header.briefing), self._holdings.get(name)
        if held is None or held.schema is not briefing.agreed:
            folder = self._federation / name
            tables = held.tables if held else read_folder(folder, name, briefing.columns)
            device = pick_device(briefing.device)
            held = TableHolding(tables, briefing.agreed, header.seed, self._states / name, device)
            self._holdings[name] = held
        return Client(
            held, BACKBONES.load(briefing.backbone), Dice(header.seed, name, header.round)
        )


def host_for(context: Context) -> SimulationHost | TableHost:
    return _host(context.run_id, tuple(context.run_config.items()))


@lru_cache(maxsize=1)
def _host(run_id: int, config: tuple[tuple[str, object], ...]) -> SimulationHost | TableHost:
    task = Task.read(dict(config))
    return TableHost(task) if task.federation else SimulationHost(task)
