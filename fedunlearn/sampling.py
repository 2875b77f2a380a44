"""Samples of a graph by a fixed rule, which the paper sets beside its learnt sampler."""

from typing import Literal

import numpy as np

from fedunlearn.models.inputs import Inputs

Rule = Literal["random", "degree"]


def sample_size(whole: Inputs, rate: float) -> int:
    """k = s·n."""
    return max(1, round(rate * whole.graph.size))


def sample_by_rule(
    whole: Inputs, rule: Rule, rate: float, hops: int, rng: np.random.Generator
) -> Inputs:
    """Eq. 11 for k nodes that are drawn uniformly, or have the highest degrees."""
    ranked = rng.permutation(whole.graph.size)
    if rule == "degree":
        ranked = ranked[np.argsort(-np.diff(whole.graph.adjacency.indptr)[ranked], kind="stable")]
    return whole.subgraph(whole.graph.neighbourhood(ranked[: sample_size(whole, rate)], hops))
