"""What a server can ask of a client: a step, and the parcels that go there and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.weights import Weights


@dataclass(frozen=True)
class Parcel:
    """Named groups of tensors, and values that JSON can carry."""

    arrays: Mapping[str, Weights] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)


class Holding(Protocol):
    """One client's data, which outlives the round."""

    @property
    def inputs(self) -> Inputs: ...

    @property
    def device(self) -> torch.device: ...

    def noise_key(self, upload: Weights) -> str:
        """The purpose from which to draw the noise that hides `upload`."""


@dataclass(frozen=True)
class Client:
    """What a step has to work with."""

    holding: Holding
    backbone: Backbone
    dice: Dice

    @property
    def inputs(self) -> Inputs:
        return self.holding.inputs


@dataclass(frozen=True)
class Step:
    """Use `@Step` on a function at the top level of a module; clients find it by its name.

    It must not change the parcel that it gets, which several clients may share.
    """

    run: Callable[[Client, Parcel], Parcel]

    @property
    def name(self) -> str:
        return f"{self.run.__module__}:{self.run.__name__}"
