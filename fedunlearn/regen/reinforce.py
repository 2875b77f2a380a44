"""One client's part in training the sampler (eq. 12, 13; lines 4-9 of Algorithm 2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fedunlearn.adam import Adam
from fedunlearn.graphs.graph import Part
from fedunlearn.learning import gradient_of, score
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.inputs import Inputs
from fedunlearn.regen.ascent import ascend
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.policy import episode
from fedunlearn.weights import Weights


def reward(accuracy_before: float, accuracy_after: float) -> float:
    """Eq. 12: near 1 for a small drop in accuracy, 0.5 for a total one, -1 for none."""
    drop = accuracy_before - accuracy_after
    return 1 / (drop + 1) if drop > 0 else -1.0


@dataclass(frozen=True)
class Environment:
    """A client's graph and the trained model, on a copy of which each sample is tried."""

    backbone: Backbone
    model: Weights
    whole: Inputs
    options: RegenOptions

    def play(self, policy: Weights, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Run the episodes. Returns rewards and log-probabilities, both [episodes, steps]."""
        rewards, log_probabilities = [], []
        for _ in range(self.options.episodes):
            for sample in episode(policy, self.whole, self.options, rng):
                rewards.append(reward(self._accuracy_before, self._accuracy_after(sample.inputs)))
                log_probabilities.append(sample.log_probability)
        shape = (self.options.episodes, -1)
        return (
            torch.tensor(rewards, device=self.whole.device).view(shape),
            torch.stack(log_probabilities).view(shape),
        )

    @cached_property
    def _accuracy_before(self) -> float:
        return self._accuracy(self.model)

    def _accuracy_after(self, sample: Inputs) -> float:
        steps = self.options.trial_steps
        return self._accuracy(ascend(self.backbone, self.model, sample, self.options, steps=steps))

    def _accuracy(self, model: Weights) -> float:
        sums = score(self.backbone, model, self.whole, Part.VAL)
        return sums["correct"] / max(sums["nodes"], 1)


def policy_loss(rewards: Tensor, log_probabilities: Tensor) -> Tensor:
    """Eq. 13 as REINFORCE minimises it; the baseline is the mean reward of the same step."""
    return -((rewards - rewards.mean(dim=0)) * log_probabilities).mean()


def improve_policy(
    policy: Weights, environment: Environment, rng: np.random.Generator
) -> tuple[Weights, float]:
    """Take one Adam step. Also returns the mean reward of the policy as it came."""
    rewards = []

    def loss(own: Weights) -> Tensor:
        found, log_probabilities = environment.play(own, rng)
        rewards.append(float(found.mean()))
        return policy_loss(found, log_probabilities)

    gradient = gradient_of(loss, policy)
    return Adam(policy, environment.options.sampler_rate).step(gradient), rewards[0]
