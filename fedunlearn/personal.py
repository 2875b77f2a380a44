"""A model for each client beside their mean, in one set of weights.

A client's weights are named `NAME@CLIENT`. A model without any serves every client as it is.
"""

from collections.abc import Mapping, Sequence

from fedunlearn.weights import Weights, average

_OF = "@"


def personalised(models: Mapping[str, Weights]) -> Weights:
    own = {f"{k}{_OF}{client}": v for client, model in models.items() for k, v in model.items()}
    return average(list(models.values())) | own


def shared_part(model: Weights) -> Weights:
    return {name: value for name, value in model.items() if _OF not in name}


def own_part(model: Weights, client: str) -> Weights:
    return {k: model.get(f"{k}{_OF}{client}", v) for k, v in shared_part(model).items()}


def mean_over(model: Weights, clients: Sequence[str]) -> Weights:
    """One model for these clients, in which no other client's own has a part."""
    is_personal = any(_OF in name for name in model)
    return average([own_part(model, client) for client in clients]) if is_personal else model
