"""The settings of `rebuild`."""

from pydantic import Field

from fedunlearn.options import Options


class RebuildOptions(Options):
    # The linear model
    sketch: int = Field(64, ge=0, le=1024)
    gradient_rounds: int = Field(7, ge=1, le=1000)
    gradient_patience: int = Field(3, ge=1)
    # Ordinary rounds after those; None decides by the features
    go_on: bool | None = None
    rate: float = Field(0.03, gt=0)
    patience: int = Field(20, ge=1)
