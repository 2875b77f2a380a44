"""The rivals' client steps. A client without training nodes asks for no change."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from fedunlearn import learning
from fedunlearn.replies import require_update
from fedunlearn.rivals import ascent, per_node
from fedunlearn.rivals.options import EwcSgaOptions, PgaOptions, SampledSgaOptions, UlkdOptions
from fedunlearn.rivals.orthogonal import bounded_losses
from fedunlearn.sampling import sample_by_rule
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.training_steps import check_update, figures_for
from fedunlearn.weights import Weights, add, scale


def _update(order: Parcel, result: Weights | None = None) -> Parcel:
    model = order.arrays["model"]
    return Parcel({"update": add(result or model, model, -1)})


@Step.checked_by(require_update)
def ascend_sample(client: Client, order: Parcel) -> Parcel:
    options, rng = SampledSgaOptions.parse(order.values["options"]), client.dice("ascent")
    rule, rate = order.values["rule"], options.sampling_rate
    sample = sample_by_rule(client.inputs, rule, rate, options.hops, rng)
    if not sample.examples:
        return _update(order)
    leaver = ascent.Leaver(client.backbone, sample, rng)
    return _update(order, ascent.sga(leaver, order.arrays["model"], leaver.loss, options))


@Step.checked_by(require_update)
def ascend_elastically(client: Client, order: Parcel) -> Parcel:
    options, model = EwcSgaOptions.parse(order.values["options"]), order.arrays["model"]
    if not client.inputs.examples:
        return _update(order)
    leaver = ascent.Leaver(client.backbone, client.inputs, client.dice("ascent"))
    fisher = per_node.fisher(client.backbone, model, client.inputs, client.dice("probes"))
    objective = ascent.elastic(leaver, model, fisher, options.elasticity)
    return _update(order, ascent.sga(leaver, model, objective, options))


@Step.checked_by(require_update)
def ascend_in_ball(client: Client, order: Parcel) -> Parcel:
    options, radius = PgaOptions.parse(order.values["options"]), order.values["radius"]
    if not client.inputs.examples:
        return _update(order)
    leaver = ascent.Leaver(client.backbone, client.inputs, client.dice("ascent"))
    reference, last = order.arrays["model"], order.arrays["last"]
    return _update(order, ascent.pga(leaver, reference, last, radius, options))


@Step.checked_by(partial(check_update, "gradient"))
def find_clipped_gradient(client: Client, order: Parcel) -> Parcel:
    backbone, model, inputs = client.backbone, order.arrays["model"], client.inputs
    gradient = scale(model, 0)
    if inputs.examples:
        norms = per_node.gradient_norms(backbone, model, inputs, client.dice("probes"))
        clip = order.values["clip"]
        gradient = per_node.clipped_mean_gradient(backbone, model, inputs, norms, clip)
    return Parcel({"gradient": gradient}, figures_for(client, order))


@Step.checked_by(partial(check_update, "gradient"))
def find_opposed_gradient(client: Client, order: Parcel) -> Parcel:
    """FedOSD: that of the bounded loss at a leaver, and of the cross-entropy at the others."""
    model, inputs = order.arrays["model"], client.inputs

    def loss(weights: Weights) -> Tensor:
        losses = learning.training_losses(client.backbone.logits(weights, inputs), inputs)
        return (bounded_losses(losses) if order.values.get("leaves") else losses).mean()

    gradient = learning.gradient_of(loss, model) if inputs.examples else scale(model, 0)
    return Parcel({"gradient": gradient}, figures_for(client, order))


@Step.checked_by(partial(check_update, "model"))
def distil(client: Client, order: Parcel) -> Parcel:
    """ULKD: T² KL_T(teacher ‖ student) on all nodes, and the labels as lightly as is asked."""
    options, inputs = UlkdOptions.parse(order.values["options"]), client.inputs
    rng, temperature = client.dice("distillation"), options.temperature
    with torch.no_grad():
        taught = (client.backbone.logits(order.arrays["teacher"], inputs) / temperature).softmax(1)

    def loss(weights: Weights) -> Tensor:
        logits = client.backbone.logits(weights, inputs, rng)
        softened = (logits / temperature).log_softmax(dim=1)
        total = temperature**2 * kl_div(softened, taught, reduction="batchmean")
        if options.label_weight and inputs.examples:
            total = total + options.label_weight * learning.training_losses(logits, inputs).mean()
        return total

    model = learning.minimise(loss, order.arrays["model"], steps=options.steps, rate=options.rate)
    return Parcel({"model": model}, figures_for(client, order))
