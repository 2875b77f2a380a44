"""The client steps of `rebuild`."""

import numpy as np
import torch

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import require_finite, score_logits, training_losses
from fedunlearn.models.linear import Mix, times_apart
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
        each = ((t * margins).logsumexp(2) for t in temperatures)
        losses[name] = torch.stack([(counts * loss).sum(0) for loss in each], 1)
    return Parcel({"losses": losses})


def _check_gradient(order: Parcel, reply: Parcel) -> None:
    require_arrays(reply, {"gradient": shapes_of(order.arrays["model"])})
    require_amounts(reply.values, "examples", "correct", "loss")
    require_score(reply.values["validation"])


@Step.checked_by(_check_gradient)
def find_linear_gradient(client: Client, order: Parcel) -> Parcel:
    """Sum the cross-entropy and its gradient over the training nodes, and validate."""
    inputs, linear = client.inputs, order.arrays["model"]["linear"].clone().requires_grad_()
    mix = order.values["mix"]
    logits = Mix(*mix).times(inputs, linear) if mix else times_apart(inputs, linear)
    loss = training_losses(logits, inputs).sum()
    (gradient,) = torch.autograd.grad(loss, linear)
    fit = score_logits(logits.detach(), inputs, Part.TRAIN)
    values = {
        "examples": fit["nodes"],
        "correct": fit["correct"],
        "loss": require_finite(loss),
        "validation": score_logits(logits.detach(), inputs, Part.VAL),
    }
    return Parcel({"gradient": {"linear": gradient}}, values)
