"""The client steps of `rebuild`."""

import numpy as np
import torch

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import require_finite, score_logits, training_losses
from fedunlearn.models.linear import Mix
from fedunlearn.rebuild.sums import local_sums, safe_nodes, sketching_matrix
from fedunlearn.steps import Client, Parcel, Step


@Step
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


@Step
def try_candidates(client: Client, order: Parcel) -> Parcel:
    """Sum the validation loss of each mix's linear models, [models, temperatures]."""
    inputs = client.inputs
    nodes, temperatures = inputs.nodes[Part.VAL], order.values["temperatures"]
    losses = {}
    for name, mix in order.values["mixes"].items():
        stacked = order.arrays["candidates"][name]  # [d + 1, models, classes]
        scores = Mix(*mix).times(inputs, stacked.flatten(1))[nodes]
        scores = scores.view(len(nodes), *stacked.shape[1:])
        margins = scores - scores[torch.arange(len(nodes)), :, inputs.labels[nodes]][..., None]
        losses[name] = torch.stack([(t * margins).logsumexp(2).sum(0) for t in temperatures], 1)
    return Parcel({"losses": losses})


@Step
def find_linear_gradient(client: Client, order: Parcel) -> Parcel:
    """Sum the cross-entropy and its gradient over the training nodes, and validate."""
    inputs, linear = client.inputs, order.arrays["model"]["linear"].clone().requires_grad_()
    logits = Mix(*order.values["mix"]).times(inputs, linear)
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
