"""A client's part in FED-PUB (Baek et al., 2023): a mask, and what its model makes of noise."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from scipy import sparse

from fedunlearn.graphs.graph import Graph, Part
from fedunlearn.learning import WEIGHT_DECAY, adam, backpropagate, training_losses
from fedunlearn.models.inputs import Inputs
from fedunlearn.randomness import Dice
from fedunlearn.replies import require_amounts, require_arrays, require_score, shapes_of
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.training_steps import figures_for
from fedunlearn.weights import Weights, frozen, trainable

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
    require_amounts(reply.values, "examples")
    if order.values["validate"]:
        require_score(reply.values["validation"])


@Step.checked_by(_check)
def train_masked(client: Client, order: Parcel) -> Parcel:
    backbone, inputs, rng = client.backbone, client.inputs, client.dice(order.values["purpose"])
    model, mask = trainable(order.arrays["model"]), trainable(order.arrays["mask"])
    as_it_came = replace(order, arrays={"model": frozen(masked(model, pruned(mask)))})
    figures = figures_for(client, as_it_came)

    optimiser = adam(model, order.values["rate"], WEIGHT_DECAY)
    optimiser.add_param_group({"params": list(mask.values()), "weight_decay": 0.0})
    for _ in range(order.values["steps"] if len(inputs.nodes[Part.TRAIN]) else 0):
        logits = backbone.logits(masked(model, mask), inputs, rng)
        backpropagate(training_losses(logits, inputs).mean(), optimiser)
        optimiser.step()

    model, mask = frozen(model), frozen(mask)
    noise = random_graph(client.dice.seed, inputs.graph.features.shape[1], inputs.device)
    embedding = backbone.logits(masked(model, pruned(mask)), noise).mean(dim=0)
    return Parcel({"model": model, "mask": mask, "embedding": {"mean": embedding}}, figures)
