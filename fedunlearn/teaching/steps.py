"""Each step returns gradients of losses summed over its nodes, and how many those are.

The server divides by the pooled counts, so many clients take the steps that one would on all
their graphs.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from fedunlearn.change import Change
from fedunlearn.graphs.graph import Part
from fedunlearn.learning import gradient_of
from fedunlearn.models.backbone import linear
from fedunlearn.replies import require_amounts, require_arrays, shapes_of
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.teaching.influence import influenced_nodes
from fedunlearn.teaching.options import MeguOptions, ScrubOptions
from fedunlearn.weights import Weights

# MEGU's class-by-class layer, which travels among the model's weights.
MODULE = "unlearning module"


def divergence(teacher: Tensor, student: Tensor, temperature: float) -> Tensor:
    """Σ KL_T(teacher ‖ student). The teacher learns nothing from it."""
    taught, learnt = ((own / temperature).log_softmax(dim=1) for own in (teacher.detach(), student))
    return kl_div(learnt, taught, reduction="sum", log_target=True)


def _check_sums(order: Parcel, reply: Parcel) -> None:
    terms = order.values["terms"]
    require_arrays(reply, dict.fromkeys(terms, shapes_of(order.arrays["model"])))
    require_amounts(reply.values, *terms)


@Step.checked_by(_check_sums)
def scrub_gradient(client: Client, order: Parcel) -> Parcel:
    """CE + α T² KL_T on the training nodes that are `erased`, in the old graph, or `kept`."""
    options, (term,) = ScrubOptions.parse(order.values["options"]), order.values["terms"]
    if term == "erased" and not order.values.get("leaves"):
        change = client.holding.change
        inputs, gone = change.old_inputs, change.gone
        nodes = torch.tensor(gone[change.before.parts[gone] == Part.TRAIN], device=inputs.device)
    else:
        inputs, nodes = client.inputs, client.inputs.nodes[Part.TRAIN]
    with torch.no_grad():
        taught = client.backbone.logits(order.arrays["teacher"], inputs)[nodes]

    def loss(weights: Weights) -> Tensor:
        logits = client.backbone.logits(weights, inputs, client.dice("scrub"))[nodes]
        distance = options.temperature**2 * divergence(taught, logits, options.temperature)
        return (
            cross_entropy(logits, inputs.labels[nodes], reduction="sum") + options.alpha * distance
        )

    return Parcel({term: gradient_of(loss, order.arrays["model"])}, {term: len(nodes)})


@Step.checked_by(_check_sums)
def megu_gradients(client: Client, order: Parcel) -> Parcel:
    """With z the logits on the edited graph, u the module's, and ŷ the teacher's classes:

    KL_T(u ‖ z) - CE(u, ŷ) on the `touched` nodes, and KL_T(z ‖ u) + CE(z, ŷ) on the `influenced`.
    """
    temperature, change = (
        MeguOptions.parse(order.values["options"]).temperature,
        client.holding.change,
    )
    touched, influenced = (
        _on_device(own, change) for own in (change.touched, influenced_nodes(change))
    )
    with torch.no_grad():
        guessed = client.backbone.logits(order.arrays["teacher"], change.old_inputs).argmax(dim=1)
    weights = {name: own.detach().requires_grad_() for name, own in order.arrays["model"].items()}
    z = client.backbone.logits(without_module(weights), change.edited_inputs, client.dice("megu"))
    u = linear(weights, MODULE, z)

    def terms(teacher: Tensor, student: Tensor, nodes: Tensor, sign: int) -> Weights:
        fit = cross_entropy(teacher[nodes], guessed[nodes], reduction="sum")
        loss = divergence(teacher[nodes], student[nodes], temperature) + sign * fit
        found = torch.autograd.grad(
            loss, [*weights.values()], retain_graph=True, materialize_grads=True
        )
        return dict(zip(weights, found, strict=True))

    sums = {"touched": terms(u, z, touched, -1), "influenced": terms(z, u, influenced, 1)}
    return Parcel(sums, {"touched": len(touched), "influenced": len(influenced)})


def without_module(weights: Weights) -> Weights:
    return {name: own for name, own in weights.items() if not name.startswith(MODULE)}


def _on_device(nodes: np.ndarray, change: Change) -> Tensor:
    return torch.tensor(nodes, device=change.device)
