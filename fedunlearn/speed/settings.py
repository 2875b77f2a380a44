"""The settings of `bench speed` and `bench scale`."""

from pydantic import Field

from fedunlearn.options import Listed, Options
from fedunlearn.settings import ExperimentSettings, Seed


class SpeedSettings(Options):
    dataset: Listed[str] = Field(("cora", "citeseer", "pubmed", "photo", "cs"), min_length=1)
    clients: int = Field(10, ge=2)
    hidden: int = 64
    local_steps: int = 3
    rounds: int = Field(40, ge=1)
    seed: Seed = 0
    out: str = Field("results/speed", min_length=1)

    def experiments(self) -> list[ExperimentSettings]:
        shared = self.model_dump(by_alias=True, include={"clients", "hidden", "local_steps"})
        shared |= {"leavers": 1, "device": "cpu"}
        return [ExperimentSettings.parse(shared | {"dataset": name}) for name in self.dataset]


class ScaleSettings(Options):
    nodes: int = Field(1_000_000, ge=1000, le=100_000_000)
    edges: int = Field(10_000_000, ge=1000, le=1_000_000_000)
    features: int = Field(100, ge=1, le=9000)
    clients: int = Field(100, ge=2, le=1000)
    ray_rounds: int = Field(500, ge=40, le=100_000)
    out: str = Field("results/scale", min_length=1)
