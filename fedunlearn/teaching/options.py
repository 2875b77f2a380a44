"""The settings of `scrub` and `megu`. `docs/sanity.md` says how the defaults were tuned."""

from pydantic import Field

from fedunlearn.options import Options


class ScrubOptions(Options):
    steps: int = Field(100, ge=0, le=10_000)
    ascents: int = Field(25, ge=0, le=10_000)
    rate: float = Field(0.1, gt=0)
    alpha: float = Field(0.05, ge=0)
    temperature: float = Field(4.0, gt=0)
    clip: float = Field(1.0, gt=0)


class MeguOptions(Options):
    runs: int = Field(1, ge=0, le=1000)
    steps: int = Field(100, ge=1, le=10_000)
    rate: float = Field(0.05, gt=0)
    kappa: float = Field(0.01, ge=0)
    temperature: float = Field(1.5, gt=0)
    clip: float = Field(1.0, gt=0)
