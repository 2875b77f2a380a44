"""Adding replies up as they come, so that a server need not hold every client's update."""

from collections.abc import Iterable, Mapping

import torch

from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, scale


class AddedUp(dict[str, Parcel]):
    """Replies without some of their groups of arrays, and the `totals` of those.

    `factors` has, for each such group, the value that a client's is multiplied by, or "".
    """

    def __init__(self, replies: Iterable[tuple[str, Parcel]], factors: Mapping[str, str]) -> None:
        self.totals: dict[str, Weights] = {}
        for client, reply in replies:
            for group in factors.keys() & reply.arrays.keys():
                factor = reply.values[factors[group]] if factors[group] else 1
                if group in self.totals:
                    for name, total in self.totals[group].items():
                        total.add_(reply.arrays[group][name], alpha=factor)
                else:
                    self.totals[group] = scale(reply.arrays[group], factor)
            rest = {group: own for group, own in reply.arrays.items() if group not in factors}
            self[client] = Parcel(rest, reply.values)


def total_of(replies: Mapping[str, Parcel], group: str, factor: str = "") -> Weights:
    """The very same sum, whether or not it was made as the replies came."""
    if isinstance(replies, AddedUp) and group in replies.totals:
        return replies.totals[group]
    return AddedUp(replies.items(), {group: factor}).totals[group]


def exact_total(replies: Mapping[str, Parcel], group: str) -> Weights:
    """In double precision, in which no count is rounded."""
    groups = [reply.arrays[group] for reply in replies.values()]
    return {name: torch.stack([own[name] for own in groups]).double().sum(0) for name in groups[0]}
