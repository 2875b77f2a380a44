"""The client steps of `rebuild`."""

from itertools import repeat

import numpy as np
import torch

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import score_logits
from fedunlearn.models.linear import Mix
from fedunlearn.rebuild.sums import local_sums, safe_nodes, sketching_matrix
from fedunlearn.replies import require_amounts, require_arrays, require_score, shapes_of
from fedunlearn.steps import Client, Parcel, Step


def _check_sums(order: Parcel, reply: Parcel) -> None:
    """A small client sends no sketch, and a very small one nothing."""
    require_amounts(reply.values, "squares", "negative squares")
    features, classes, width = (order.values[key] for key in ("features", "classes", "width"))
    shapes = {"classes": (features + 1, classes), "scatter": (features,)}
    if any("sketch" in sums for sums in reply.arrays.values()):
        shapes["sketch"] = (features, width)
    require_arrays(reply, dict.fromkeys(order.values["mixes"] if reply.arrays else (), shapes))


@Step.checked_by(_check_sums)
def send_sums(client: Client, order: Parcel) -> Parcel:
    """Sum for each mix, and say how much of the features' size lies below zero."""
    inputs, features = client.inputs, client.inputs.graph.features
    nodes = safe_nodes(inputs)
    if len(nodes) == 0:
        return Parcel(values={"squares": 0, "negative squares": 0})
    omega = sketching_matrix(features.shape[1], order.values["width"], client.dice.seed)
    sums = {
        name: local_sums(inputs, nodes, Mix(*mix), omega, client.dice("probes"))
        for name, mix in order.values["mixes"].items()
    }
    squares = np.square(features.data, dtype=np.float64)
    return Parcel(
        sums, {"squares": squares.sum(), "negative squares": squares[features.data < 0].sum()}
    )


def _check_losses(order: Parcel, reply: Parcel) -> None:
    candidates, temperatures = order.arrays["candidates"], len(order.values["temperatures"])
    shapes = {name: (stacked.shape[1], temperatures) for name, stacked in candidates.items()}
    require_arrays(reply, {"losses": shapes})


@Step.checked_by(_check_losses)
def try_candidates(client: Client, order: Parcel) -> Parcel:
    """Sum the validation loss of each mix's linear models, [models, temperatures]."""
    inputs = client.inputs
    nodes, temperatures = inputs.nodes[Part.VAL], order.values["temperatures"]
    weights, losses = inputs.class_weights, {}
    counts = 1 if weights is None else weights[inputs.labels[nodes], None]
    for name, mix in order.values["mixes"].items():
        stacked = order.arrays["candidates"][name]  # [d + 1, models, classes]
        scores = Mix(*mix).times(inputs, stacked.flatten(1))[nodes]
        scores = scores.view(len(nodes), *stacked.shape[1:])
        margins = scores - scores[torch.arange(len(nodes)), :, inputs.labels[nodes]][..., None]
        by_class = margins.permute(2, 0, 1).contiguous()  # torch reduces a first axis faster
        each = ((t * by_class).logsumexp(0) for t in temperatures)
        losses[name] = torch.stack([(counts * loss).sum(0) for loss in each], 1)
    return Parcel({"losses": losses})


def _check_gradient(order: Parcel, reply: Parcel) -> None:
    require_arrays(reply, {"gradient": shapes_of(order.arrays["model"])})
    require_amounts(reply.values, "examples", "correct", "loss")
    require_score(reply.values["validation"])


@Step.checked_by(_check_gradient)
def find_linear_gradient(client: Client, order: Parcel) -> Parcel:
    """Sum the cross-entropy and its gradient over the training nodes, and validate.

    The model has one linear model for each of the `mixes`, side by side, and is their sum.
    """
    inputs, mixes = client.inputs, [Mix(*mix) for mix in order.values["mixes"]]
    first, *others = map(
        Mix.times, mixes, repeat(inputs), order.arrays["model"]["linear"].chunk(len(mixes), 1)
    )
    logits, nodes = sum(others, start=first), inputs.nodes[Part.TRAIN]
    errors = inputs.training_errors(logits.index_select(0, nodes))
    by_node = torch.zeros_like(logits).index_copy_(0, nodes, errors)
    gradient = torch.cat([mix.transposed_times(inputs, by_node) for mix in mixes], dim=1)
    fit = score_logits(logits, inputs, Part.TRAIN)
    values = {
        "examples": fit["nodes"],
        "correct": fit["correct"],
        "loss": fit["loss"],
        "validation": score_logits(logits, inputs, Part.VAL),
    }
    return Parcel({"gradient": {"linear": gradient}}, values)
