"""The client steps that every job uses."""

import pkgutil
from functools import partial

from fedunlearn import learning
from fedunlearn.graphs.graph import Part
from fedunlearn.replies import require_amounts, require_arrays, require_score, shapes_of
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import on_device


def check_update(group: str, order: Parcel, reply: Parcel) -> None:
    require_arrays(reply, {group: shapes_of(order.arrays["model"])})
    check_figures(order, reply)


def check_figures(order: Parcel, reply: Parcel) -> None:
    require_amounts(reply.values, "examples")
    if order.values.get("validate"):
        require_score(reply.values["validation"])


@Step.checked_by(partial(check_update, "model"))
def train(client: Client, order: Parcel) -> Parcel:
    trained = learning.train(
        client.backbone,
        order.arrays["model"],
        client.inputs,
        steps=order.values["steps"],
        rate=order.values["rate"],
        rng=client.dice(order.values["purpose"]),
        proximal=order.values.get("proximal", 0.0),
    )
    return Parcel({"model": trained}, figures_for(client, order))


@Step.checked_by(partial(check_update, "gradient"))
def find_gradient(client: Client, order: Parcel) -> Parcel:
    gradient = learning.mean_gradient(
        client.backbone,
        order.arrays["model"],
        client.inputs,
        steps=order.values["steps"],
        rng=client.dice(order.values["purpose"]),
    )
    return Parcel({"gradient": gradient}, figures_for(client, order))


def figures_for(client: Client, order: Parcel) -> dict[str, object]:
    """If asked, validate the model as it came, which spares a round of its own."""
    model, inputs = order.arrays["model"], client.inputs
    figures: dict[str, object] = {"examples": inputs.examples}
    if order.values.get("validate"):
        figures["validation"] = learning.score(client.backbone, model, inputs, Part.VAL)
    return figures


@Step
def describe(client: Client, order: Parcel) -> Parcel:
    """Load the graph and give its sizes.

    It also imports the `steps` to come and trains a throwaway model, so that no method's time
    includes what only the first one to run would pay.
    """
    for name in order.values["steps"]:
        pkgutil.resolve_name(name)
    graph, rng = client.inputs.graph, client.dice("warm-up")
    shape = {"features": graph.features.shape[1], "classes": graph.classes}
    model = client.backbone.initial(shape["features"], 1, graph.classes, rng)
    model = on_device(model, client.inputs.device)
    learning.train(client.backbone, model, client.inputs, steps=1, rate=0.0, rng=rng)
    sizes = {part.name.lower(): len(graph.nodes(part)) for part in Part}
    return Parcel(values={"shape": shape, "nodes": sizes})
