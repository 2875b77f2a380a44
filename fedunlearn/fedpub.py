"""A client's part in FED-PUB (Baek et al., 2023): a mask, and what its model makes of noise."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from scipy import sparse

from fedunlearn.adam import Adam
from fedunlearn.graphs.graph import Graph
from fedunlearn.learning import WEIGHT_DECAY, training_gradient
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.replies import require_arrays, shapes_of
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.training_steps import check_figures, figures_for
from fedunlearn.weights import Weights

BLOCKS, BLOCK_SIZE, EDGE_PROBABILITY = 5, 100, 0.1
PRUNED_BELOW = 1e-3


def new_mask(model: Weights) -> Weights:
    """Biases have none."""
    return {name: torch.ones_like(value) for name, value in model.items() if value.dim() > 1}


def masked(model: Weights, mask: Weights) -> Weights:
    """W ⊙ M."""
    return model | {name: model[name] * value for name, value in mask.items()}


def pruned(mask: Weights) -> Weights:
    """The mask outside training."""
    return {name: value * (value.abs() >= PRUNED_BELOW) for name, value in mask.items()}


@lru_cache(maxsize=1)
def random_graph(seed: int, features: int, device: torch.device) -> Inputs:
    """The same at every client: separate Erdős-Rényi blocks, with Gaussian features."""
    rng, blocks = Dice(seed)("random graph"), np.repeat(np.arange(BLOCKS), BLOCK_SIZE)
    joined = (rng.random((len(blocks), len(blocks))) < EDGE_PROBABILITY) & (
        blocks[:, None] == blocks
    )
    noise = sparse.csr_array(rng.standard_normal((len(blocks), features), np.float32))
    return Inputs.of(Graph.from_edges(noise, np.array(np.triu(joined).nonzero()), blocks), device)


def _check(order: Parcel, reply: Parcel) -> None:
    wanted = {group: shapes_of(order.arrays[group]) for group in ("model", "mask")}
    require_arrays(
        reply, wanted | {"embedding": {"mean": (len(reply.arrays["embedding"]["mean"]),)}}
    )
    check_figures(order, reply)


@Step.checked_by(_check)
def train_masked(client: Client, order: Parcel) -> Parcel:
    backbone, inputs, rng = client.backbone, client.inputs, client.dice(order.values["purpose"])
    rate, (model, mask) = order.values["rate"], (order.arrays[key] for key in ("model", "mask"))
    figures = figures_for(client, replace(order, arrays={"model": masked(model, pruned(mask))}))
    of_model, of_mask = Adam(model, rate, WEIGHT_DECAY), Adam(mask, rate)
    model, mask = of_model.weights, of_mask.weights  # which each step changes in place
    for _ in range(order.values["steps"] if inputs.examples else 0):
        gradient = training_gradient(backbone, masked(model, mask), inputs, rng)
        for_model, for_mask = masked(gradient, mask), {k: gradient[k] * model[k] for k in mask}
        of_model.step(for_model)
        of_mask.step(for_mask)
    noise = random_graph(client.dice.seed, inputs.graph.features.shape[1], inputs.device)
    embedding = backbone.logits(masked(model, pruned(mask)), noise).mean(dim=0)
    return Parcel({"model": model, "mask": mask, "embedding": {"mean": embedding}}, figures)
