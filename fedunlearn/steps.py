"""What a server can ask of a client: a step, and the parcels that go there and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from fedunlearn.change import Change
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.weights import Weights


@dataclass(frozen=True)
class Parcel:
    """Named groups of tensors, and values that JSON can carry."""

    arrays: Mapping[str, Weights] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Parcel") -> "Parcel":
        return Parcel({**self.arrays, **other.arrays}, {**self.values, **other.values})


class Holding(Protocol):
    """One client's data, which outlives the round."""

    @property
    def inputs(self) -> Inputs:
        """Once a request for nodes, edges or features has come, without those."""

    @property
    def change(self) -> Change:
        """What such a request takes from it."""

    @property
    def device(self) -> torch.device: ...

    def audited(self, schema: str, *, erased: bool) -> Change:
        """What an audit examines: what is `erased`, or else all of `inputs`. `schema` is JSON."""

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

    It must not change the parcel that it gets, which several clients may share. At the server,
    `check(order, reply)` raises a `ValueError` for a reply of the wrong shape.
    """

    run: Callable[[Client, Parcel], Parcel]
    check: Callable[[Parcel, Parcel], object] = lambda order, reply: None

    @classmethod
    def checked_by(
        cls, check: Callable[[Parcel, Parcel], object]
    ) -> Callable[[Callable[[Client, Parcel], Parcel]], "Step"]:
        return lambda run: cls(run, check)

    @property
    def name(self) -> str:
        return f"{self.run.__module__}:{self.run.__name__}"
