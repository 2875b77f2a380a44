"""What a client tells the server about its training nodes' propagated features."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fedunlearn.graphs.graph import MIN_BEHIND_A_SUM, Part
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.linear import Mix
from fedunlearn.randomness import Dice
from fedunlearn.weights import Weights

# A sketch as wide as the nodes are many would span their features.
NODES_PER_SKETCH_COLUMN = 2
# For the variances, which could otherwise be had only by forming Z.
PROBES = 32


@lru_cache(maxsize=1)
def sketching_matrix(features: int, width: int, seed: int) -> Tensor:
    """Ω, the same at the server and at every client."""
    return torch.from_numpy(Dice(seed)("sketch").standard_normal((features, width), np.float32))


def safe_nodes(inputs: Inputs) -> Tensor:
    """The training nodes, less those of a class so small here that its sum would show them."""
    nodes = inputs.nodes[Part.TRAIN]
    labels = inputs.labels[nodes]
    return nodes[labels.bincount()[labels] >= MIN_BEHIND_A_SUM]


def local_sums(
    inputs: Inputs, nodes: Tensor, mix: Mix, omega: Tensor, rng: np.random.Generator
) -> Weights:
    """Sum over `nodes`, each by its class's weight, with C for their features less the mean.

    Returns `classes`, ZᵀY; `scatter`, an estimate of the diagonal of CᵀC; and if the nodes are
    enough, `sketch`, CᵀCΩ.
    """
    width = omega.shape[1] * (len(nodes) >= NODES_PER_SKETCH_COLUMN * omega.shape[1])
    classes = inputs.graph.classes
    linear = torch.cat([omega[:, :width], torch.zeros(1, width)]).to(inputs.device)
    projected = mix.times(inputs, linear)[nodes] if width else linear.new_zeros(len(nodes), 0)
    signs = torch.from_numpy(rng.choice([-1, 1], (len(nodes), PROBES))).float()
    members, weights = one_hot(inputs.labels[nodes], classes).float(), inputs.class_weights
    counts = torch.ones_like(members[:, :1]) if weights is None else members @ weights[:, None]
    spread = [counts * projected, counts.sqrt() * signs.to(inputs.device)]
    centred = torch.cat(spread, dim=1)
    centred -= counts / counts.mean() * centred.mean(dim=0)
    factors = torch.cat([centred, counts * members], dim=1)
    by_node = factors.new_zeros(inputs.graph.size, factors.shape[1]).index_copy_(0, nodes, factors)
    products = mix.transposed_times(inputs, by_node)
    sketch, probed, class_sums = torch.split(products, [width, PROBES, classes], dim=1)
    sums = {"classes": class_sums.contiguous(), "scatter": probed[:-1].square().mean(dim=1)}
    return sums | ({"sketch": sketch[:-1].contiguous()} if width else {})
