"""The policy that chooses which part of a leaver's graph to unlearn (eq. 8-11)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fedunlearn.graphs.graph import Indices
from fedunlearn.models.backbone import linear, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.regen.options import RegenOptions
from fedunlearn.sampling import sample_size
from fedunlearn.weights import Weights

WIDTH = 16


@dataclass(frozen=True, eq=False)
class Sample:
    """A state: the sampled graph, its nodes in the whole graph, and log π of the action."""

    inputs: Inputs
    nodes: Indices
    log_probability: Tensor


def new_policy(features: int, rng: np.random.Generator) -> Weights:
    """The last layer is zero, so an untrained policy is exactly the random sampler."""
    layers = new_layer("embed", features, WIDTH, rng) | new_layer("mix", 2 * WIDTH, WIDTH, rng)
    return layers | {"score": torch.zeros(WIDTH)}


def embed(policy: Weights, projected: Tensor, inputs: Inputs) -> Tensor:
    """Eq. 8: one GCN layer, [n, width]. `projected` is XW, which a graph's samples share."""
    return (inputs.propagation @ projected + policy["embed.bias"]).tanh()


def node_scores(
    policy: Weights, projected: Tensor, whole: Inputs, previous: Sample | None
) -> Tensor:
    """Eq. 10 before its softmax: an MLP on each node's embedding in the last sample and in all."""
    in_whole = embed(policy, projected, whole)
    in_sample = torch.zeros_like(in_whole)
    if previous is not None:
        rows = torch.tensor(previous.nodes, device=whole.device)
        in_sample = in_sample.index_copy(0, rows, embed(policy, projected[rows], previous.inputs))
    return linear(policy, "mix", torch.cat([in_sample, in_whole], dim=1)).relu() @ policy["score"]


def choose_nodes(
    scores: Tensor, count: int, random_share: float, rng: np.random.Generator
) -> tuple[Indices, Tensor]:
    """Eq. 9: draw a share of `count` nodes uniformly, and the rest from the scores' softmax.

    Returns the nodes, and the log-probability of the learnt draws in their order.
    """
    uniform, rest = np.split(rng.permutation(len(scores)), [round(random_share * count)])
    # Sorting scores plus Gumbel noise is drawing from their softmax without replacement.
    keys = scores.detach().cpu().numpy()[rest] + rng.gumbel(size=len(rest))
    ranked = rest[np.argsort(-keys, kind="stable")]
    ordered = scores[torch.tensor(ranked, device=scores.device)]
    still_in_urn = ordered.flip(0).logcumsumexp(0).flip(0)
    learnt = count - len(uniform)
    return np.concatenate([uniform, ranked[:learnt]]), (ordered - still_in_urn)[:learnt].sum()


def episode(
    policy: Weights, whole: Inputs, options: RegenOptions, rng: np.random.Generator
) -> Iterator[Sample]:
    """Eq. 11: each step's sample is k = s·n chosen nodes and their K-hop neighbours."""
    count = sample_size(whole, options.sampling_rate)
    sample, projected = None, whole.features @ policy["embed.weight"]
    for _ in range(options.episode_steps):
        scores = node_scores(policy, projected, whole, sample)
        chosen, log_probability = choose_nodes(scores, count, options.random_share, rng)
        nodes = whole.graph.neighbourhood(chosen, options.hops)
        sample = Sample(whole.subgraph(nodes), nodes, log_probability)
        yield sample
