"""What a server demands of a reply before it gives it a vote. A fault is a `ValueError`."""

from collections.abc import Mapping
from typing import Any

import torch

from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights

Shapes = Mapping[str, tuple[int, ...]]


def shapes_of(weights: Weights) -> Shapes:
    return {name: tuple(value.shape) for name, value in weights.items()}


def require_arrays(reply: Parcel, wanted: Mapping[str, Shapes]) -> None:
    if reply.arrays.keys() != wanted.keys():
        raise ValueError(f"the arrays {sorted(reply.arrays)} in place of {sorted(wanted)}")
    for group, weights in reply.arrays.items():
        found = shapes_of(weights)
        for name in sorted(found.keys() | wanted[group].keys()):
            if found.get(name) != wanted[group].get(name):
                raise ValueError(f"{name!r} is {found.get(name)}, not {wanted[group].get(name)}")
            if weights[name].dtype != torch.float32:
                raise ValueError(f"{name!r} is {weights[name].dtype}")


def require_update(order: Parcel, reply: Parcel) -> None:
    """A change to the model that was sent."""
    require_arrays(reply, {"update": shapes_of(order.arrays["model"])})


def require_amounts(values: Mapping[str, Any], *names: str) -> None:
    """Counts, losses and sums of squares: numbers that cannot be negative."""
    for name in names:
        if not (isinstance(values[name], int | float) and values[name] >= 0):
            raise ValueError(f"'{name}' is no number, or is negative")


def require_score(values: Mapping[str, Any]) -> None:
    require_amounts(values, "nodes", "correct", "loss")
    if not (
        isinstance(values["nodes"] + values["correct"], int)
        and values["correct"] <= values["nodes"]
    ):
        raise ValueError("'correct' is no count of some of the 'nodes'")
