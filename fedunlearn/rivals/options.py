"""The rivals' settings. `docs/rivals.md` says how the defaults were tuned.

With Adam, a `step` is its rate. No rate of plain SGD suits graphs whose features differ in scale,
so there it is the first step's length as a share of the model's norm, and sets the rate.
"""

from typing import Literal

from pydantic import Field

from fedunlearn.options import Options


class AscentOptions(Options):
    optimiser: Literal["adam", "sgd"] = "adam"
    step: float = Field(0.004, gt=0)
    steps: int = Field(10, ge=0, le=10_000)


class PgaOptions(AscentOptions):
    distance: float = Field(1.0, gt=0)


class SgaOptions(AscentOptions):
    stop_at: float = Field(0.0, ge=0)


class SampledSgaOptions(SgaOptions):
    step: float = Field(0.007, gt=0)
    steps: int = Field(6, ge=0, le=10_000)
    sampling_rate: float = Field(0.5, gt=0, le=1)
    hops: int = Field(1, ge=0, le=10)


class EwcSgaOptions(SgaOptions):
    steps: int = Field(8, ge=0, le=10_000)
    elasticity: float = Field(3000.0, ge=0)  # λ
    recover: bool = False


class NoisyGdOptions(Options):
    rounds: int = Field(10, ge=0, le=10_000)  # K
    rate: float = Field(0.3, gt=0)  # η
    clip: float = Field(1.0, gt=0)
    decay: float = Field(5e-4, ge=0)  # λ
    noise: float = Field(0.06, ge=0)  # σ


class UlkdOptions(Options):
    rounds: int = Field(20, ge=0, le=10_000)
    steps: int = Field(3, ge=1, le=1000)
    rate: float = Field(0.01, gt=0)
    temperature: float = Field(4.0, gt=0)
    label_weight: float = Field(2.0, ge=0)


class FedEraserOptions(Options):
    interval: int = Field(1, ge=1)  # Δt
    ratio: float = Field(1.0, gt=0, le=1)  # r


class FedOsdOptions(Options):
    rounds: int = Field(20, ge=0, le=10_000)
    step: float = Field(0.008, gt=0)
    recovery_step: float = Field(0.01, gt=0)


class NotOptions(Options):
    """In place of `regen`'s. The number of rounds stays the same."""

    recovery_steps: int = Field(60, ge=1, le=1000)
    recovery_rate: float = Field(0.05, gt=0)
