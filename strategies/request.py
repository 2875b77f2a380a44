"""What is to be forgotten."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    """Of the `members` that trained the model, the `leavers` go.

    The `holders` remain, but lose some nodes, edges or features: see `fedunlearn.change`.
    """

    members: Sequence[str]
    leavers: Sequence[str]
    holders: Sequence[str] = ()

    @property
    def remaining(self) -> list[str]:
        return [name for name in self.members if name not in self.leavers]
