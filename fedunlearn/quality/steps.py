"""The client steps that judge finished models. Only sums and histograms go back."""

import torch
from torch import Tensor

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import node_losses
from fedunlearn.models.inputs import Inputs
from fedunlearn.quality.curves import BINS, EDGES
from fedunlearn.quality.deciding import decide, log_odds
from fedunlearn.quality.figures import Threshold
from fedunlearn.replies import require_amounts, require_arrays
from fedunlearn.steps import Client, Parcel, Step


def _check_counts(order: Parcel, reply: Parcel) -> None:
    classes = order.values["classes"]
    require_arrays(reply, {"counts": {"histograms": (classes, 2, BINS), "answers": (classes, 2)}})
    if any((own < 0).any() or own.frac().any() for own in reply.arrays["counts"].values()):
        raise ValueError("'counts' has numbers that are no counts")


@Step.checked_by(_check_counts)
@torch.no_grad()
def count_scores(client: Client, order: Parcel) -> Parcel:
    """On the nodes of `part`; `fedunlearn.quality.curves` says what is counted."""
    inputs, threshold = client.inputs, order.values["threshold"]
    nodes, classes = inputs.nodes[Part(order.values["part"])], inputs.graph.classes
    logits = client.backbone.logits(order.arrays["model"], inputs)[nodes]
    labels, each = inputs.labels[nodes], torch.arange(classes, device=inputs.device)
    answers = decide(logits, inputs, threshold and Threshold(**threshold))
    bins = torch.bucketize(log_odds(logits), torch.tensor(EDGES, device=inputs.device), right=True)
    counts = {
        "histograms": _count(
            (2 * each + (labels[:, None] == each)) * BINS + bins, classes, 2, BINS
        ),
        "answers": _count(2 * answers + (answers == labels), classes, 2),
    }
    return Parcel({"counts": counts})


def _count(places: Tensor, *shape: int) -> Tensor:
    return places.flatten().bincount(minlength=torch.Size(shape).numel()).view(shape).float()


def _check_differences(order: Parcel, reply: Parcel) -> None:
    shape = (2, len(order.arrays), len(order.arrays))
    require_arrays(reply, {"differences": {"sums": shape, "squares": shape}})
    require_amounts(reply.values, "nodes")


@Step.checked_by(_check_differences)
@torch.no_grad()
def compare_models(client: Client, order: Parcel) -> Parcel:
    """Sum how much worse each model does than each other: [loss or errors, models, models]."""
    inputs = client.inputs
    costs = [_costs(client.backbone.logits(own, inputs), inputs) for own in order.arrays.values()]
    by_node = torch.stack(costs, dim=1)
    worse = by_node[:, :, None] - by_node[:, None]
    sums = {"sums": worse.sum(dim=3), "squares": worse.square().sum(dim=3)}
    return Parcel({"differences": sums}, {"nodes": worse.shape[3]})


def _costs(logits: Tensor, inputs: Inputs) -> Tensor:
    nodes, weights = inputs.nodes[Part.VAL], inputs.class_weights
    errors = (decide(logits[nodes], inputs, None) != inputs.labels[nodes]).float()
    errors = errors if weights is None else errors * weights[inputs.labels[nodes]]
    return torch.stack([node_losses(logits, inputs, Part.VAL), errors])
