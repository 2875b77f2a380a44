"""Graph prompts (eq. 14-20): additions to some nodes' features that draw out what a model knows."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fedunlearn.adam import Adam
from fedunlearn.learning import gradient_of, training_losses
from fedunlearn.models.backbone import Backbone, linear, new_layer
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import Matrix, as_matrix
from fedunlearn.regen.options import RegenOptions
from fedunlearn.weights import Weights, glorot, on_device

TOKEN_WIDTH = 16


@dataclass(frozen=True, eq=False)
class PromptedFeatures:
    """X with a prompt added to the row of each host node (eq. 19). X itself stays sparse."""

    features: Matrix
    hosts: Tensor
    prompts: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return (self.features @ dense).index_add(0, self.hosts, self.prompts @ dense)


def new_generator(features: int, tokens: int, rng: np.random.Generator) -> Weights:
    return {
        **new_layer("encode", features, TOKEN_WIDTH, rng),
        **new_layer("tokens", TOKEN_WIDTH, tokens * TOKEN_WIDTH, rng),
        "aggregate": glorot(TOKEN_WIDTH, TOKEN_WIDTH, rng),
        # Zero, so that tuning starts from the graph as it is.
        "readout": torch.zeros(TOKEN_WIDTH, features),
    }


def generate_tokens(generator: Weights, host_features: Matrix) -> Tensor:
    """Eq. 14: an MLP turns each host's features into q tokens, [hosts, q, width]."""
    tokens = linear(generator, "tokens", linear(generator, "encode", host_features).relu())
    return tokens.view(len(tokens), -1, TOKEN_WIDTH)


def link_tokens(tokens: Tensor, threshold: float) -> Tensor:
    """Eq. 15, 16: s_ij = sigmoid(p_i · p_j) where that exceeds η, else 0, [hosts, q, q]."""
    similarity = torch.sigmoid(tokens @ tokens.mT)
    return similarity * (similarity > threshold)


def pool_tokens(tokens: Tensor, links: Tensor, weight: Tensor) -> Tensor:
    """Eq. 17, 18: the mean over i of tanh(Σ_j s_ij W p_j), [hosts, width]."""
    return torch.tanh(links @ tokens @ weight).mean(dim=1)


def tune_prompts(
    backbone: Backbone,
    model: Weights,
    sample: Inputs,
    options: RegenOptions,
    rng: np.random.Generator,
) -> Inputs:
    """Eq. 20: fit the generator with the GNN frozen, and return the sample with its prompts."""
    graph, device = sample.graph, sample.device
    chosen = rng.permutation(graph.size)[: options.prompts]
    hosts = torch.tensor(chosen, device=device)
    # The generator works in units of the data's scale, so one rate suits every graph.
    unit = graph.feature_norm() or 1.0
    host_features = as_matrix(graph.features[chosen] / unit, device)

    def with_prompts(generator: Weights) -> Inputs:
        tokens = generate_tokens(generator, host_features)
        links = link_tokens(tokens, options.link_threshold)
        prompts = pool_tokens(tokens, links, generator["aggregate"]) @ generator["readout"]
        prompts = prompts * (unit / graph.features.shape[1] ** 0.5)
        return replace(sample, features=PromptedFeatures(sample.features, hosts, prompts))

    start = new_generator(graph.features.shape[1], options.tokens, rng)
    adam = Adam(on_device(start, device), options.prompt_rate)

    def loss(generator: Weights) -> Tensor:
        return training_losses(backbone.logits(model, with_prompts(generator)), sample).mean()

    for _ in range(options.prompt_epochs):
        adam.step(gradient_of(loss, adam.weights))
    return with_prompts(adam.weights)
