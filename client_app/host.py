"""What one process keeps between the messages of a run: its clients' graphs, on their device."""

from functools import lru_cache

from flwr.app import Context

from fedunlearn.catalog import BACKBONES
from fedunlearn.devices import pick_device
from fedunlearn.randomness import Dice
from fedunlearn.settings import ExperimentSettings
from fedunlearn.simulation import Simulation
from fedunlearn.steps import Client
from fedunlearn.tasks import Task
from fedunlearn.wire import Header


class Host:
    """Only a cache: any process can rebuild it from the run config, and gets the same."""

    def __init__(self, task: Task) -> None:
        settings = ExperimentSettings.parse(task.settings)
        self.device = pick_device(settings.device)
        self._backbone = BACKBONES.load(settings.backbone)
        self._simulation = Simulation(settings, self.device)

    def client(self, name: str, header: Header) -> Client:
        holding = self._simulation.holding(name, header.seed)
        return Client(holding, self._backbone, Dice(header.seed, name, header.round))


def host_for(context: Context) -> Host:
    return _host(context.run_id, tuple(context.run_config.items()))


@lru_cache(maxsize=1)
def _host(run_id: int, config: tuple[tuple[str, object], ...]) -> Host:
    return Host(Task.read(dict(config)))
