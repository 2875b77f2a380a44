"""Plain gradient ascent at a leaver: SGA, EWC-SGA and PGA."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fedunlearn.adam import Adam
from fedunlearn.graphs.graph import Part
from fedunlearn.learning import gradient_of, score, training_losses
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.rivals.options import AscentOptions, PgaOptions, SgaOptions
from fedunlearn.weights import Weights, add, clipped, norm, scale

# Ascent has no bound, so no gradient counts for more than this many times the first.
CLIP = 5.0
PGA_MOMENTUM = 0.9

Objective = Callable[[Weights], Tensor]


@dataclass(frozen=True)
class Leaver:
    """A model's view of the graph that is to be forgotten."""

    backbone: Backbone
    inputs: Inputs
    rng: np.random.Generator

    def loss(self, weights: Weights) -> Tensor:
        logits = self.backbone.logits(weights, self.inputs, self.rng)
        return training_losses(logits, self.inputs).mean()

    def accuracy(self, weights: Weights, part: Part) -> float:
        """Without such nodes, that of a guess."""
        sums = score(self.backbone, weights, self.inputs, part)
        return sums["correct"] / sums["nodes"] if sums["nodes"] else 1 / self.inputs.graph.classes


def rate_for(step: float, model: Weights, gradient: Weights) -> float:
    """The rate at which `gradient` moves `model` by the share `step` of its norm."""
    return step * norm(model) / (norm(gradient) or 1.0)


def climb(
    objective: Objective,
    start: Weights,
    options: AscentOptions,
    *,
    momentum: float = 0.0,
    project: Callable[[Weights], Weights] = lambda weights: weights,
) -> Iterator[Weights]:
    """Yield the weights after each step up `objective`. `momentum` is that of SGD."""
    first, adam = gradient_of(objective, start), Adam(start, options.step)
    weights, velocity, rate = start, scale(start, 0), rate_for(options.step, start, first)
    for step in range(options.steps):
        gradient = clipped(gradient_of(objective, weights), CLIP * norm(first)) if step else first
        if options.optimiser == "sgd":
            weights = project(add(weights, velocity := add(gradient, velocity, momentum), rate))
        else:
            weights = adam.weights = project(adam.step(scale(gradient, -1)))
        yield weights


def sga(leaver: Leaver, model: Weights, objective: Objective, options: SgaOptions) -> Weights:
    """Ascend until the training nodes are down to a share of the held-out nodes' accuracy."""
    target, weights = options.stop_at and options.stop_at * leaver.accuracy(model, Part.VAL), model
    for weights in climb(objective, model, options):
        if target and leaver.accuracy(weights, Part.TRAIN) <= target:
            break
    return weights


def elastic(leaver: Leaver, model: Weights, fisher: Weights, elasticity: float) -> Objective:
    """EWC-SGA's objective: CE - (λ/2) Σ_j I_j (w_j - w⁰_j)²."""

    def objective(weights: Weights) -> Tensor:
        pulls = [(fisher[k] * (value - model[k]).square()).sum() for k, value in weights.items()]
        return leaver.loss(weights) - elasticity / 2 * torch.stack(pulls).sum()

    return objective


def pga(
    leaver: Leaver, reference: Weights, last: Weights, radius: float, options: PgaOptions
) -> Weights:
    """Ascend in a ball around `reference`, until far enough from the leaver's `last` model."""

    def into_ball(weights: Weights) -> Weights:
        return add(reference, clipped(add(weights, reference, -1), radius))

    far_enough, weights = options.distance * norm(reference), reference
    for weights in climb(leaver.loss, reference, options, momentum=PGA_MOMENTUM, project=into_ball):
        if norm(add(weights, last, -1)) > far_enough:
            break
    return weights
