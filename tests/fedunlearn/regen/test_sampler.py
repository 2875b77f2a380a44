import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.utils import k_hop_subgraph

from fedunlearn.models.gcn import GCN
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.policy import choose_nodes, episode, new_policy, node_scores
from fedunlearn.regen.reinforce import Environment, improve_policy, policy_loss, reward
from tests.graphs import fitted, rng, small_graph

INPUTS, MODEL = fitted(small_graph(120))


def test_draws_follow_the_softmax_without_replacement_and_say_so():
    p = [0.6, 0.3, 0.1]
    random, counts = rng(), Counter()
    for _ in range(4000):
        (first, second), log_probability = choose_nodes(torch.tensor(p).log() + 5, 2, 0, random)
        assert log_probability.exp() == pytest.approx(p[first] * p[second] / (1 - p[first]), 1e-4)
        counts[first, second] += 1 / 4000
    assert counts[0, 1] == pytest.approx(0.6 * 0.3 / 0.4, abs=0.025)
    assert counts[2, 0] == pytest.approx(0.1 * 0.6 / 0.9, abs=0.015)


@given(st.integers(1, 30), st.floats(0, 1))
def test_k_distinct_nodes_are_chosen(count, random_share):
    nodes, _ = choose_nodes(torch.arange(30.0), count, random_share, rng())
    assert len(set(nodes)) == count


def test_the_random_share_ignores_the_scores():
    nodes, _ = choose_nodes(torch.arange(1000.0) * 100, 20, 0.25, rng())
    assert (nodes >= 980).sum() == 15


@pytest.mark.parametrize("hops", [0, 1, 3])
def test_a_neighbourhood_equals_torch_geometrics(hops):
    edges = torch.tensor(INPUTS.graph.adjacency.toarray()).nonzero().T
    expected, *_ = k_hop_subgraph([3, 50], hops, edges)
    assert INPUTS.graph.neighbourhood([3, 50], hops).tolist() == expected.tolist()


def test_an_episode_samples_the_rate_and_each_step_sees_the_last():
    options = RegenOptions.parse({"hops": 0, "sampling-rate": 0.25, "episode-steps": 3})
    policy = new_policy(40, rng()) | {"score": torch.ones(16)}
    samples = list(episode(policy, INPUTS, options, rng()))
    assert [sample.inputs.graph.size for sample in samples] == [30, 30, 30]
    projected = INPUTS.features @ policy["embed.weight"]
    after, first = (node_scores(policy, projected, INPUTS, last) for last in (samples[0], None))
    changed = after != first
    assert set(changed.nonzero().flatten().tolist()) == set(samples[0].nodes)


@pytest.mark.parametrize(
    ("before", "after", "expected"), [(0.9, 0.65, 0.8), (1, 0, 0.5), (0.8, 0.8, -1), (0.5, 0.7, -1)]
)
def test_the_reward_is_equation_12(before, after, expected):
    assert reward(before, after) == pytest.approx(expected)


def test_the_loss_favours_what_beat_the_baseline():
    log_probabilities = torch.zeros(2, 1, requires_grad=True)
    policy_loss(torch.tensor([[0.9], [0.7]]), log_probabilities).backward()
    assert log_probabilities.grad.flatten().tolist() == pytest.approx([-0.05, 0.05])


def test_the_policy_learns_to_avoid_nodes_that_cost_accuracy():
    class CostlyClass(Environment):
        def _accuracy_after(self, sample):
            return self._accuracy_before - 0.01 - (sample.graph.labels == 0).mean()

    options = RegenOptions.parse(
        {"hops": 0, "sampling-rate": 0.1, "sampler-rate": 0.03, "episodes": 16}
    )
    environment, random = CostlyClass(GCN, MODEL, INPUTS, options), rng()
    policy, rewards = new_policy(40, random), []
    for _ in range(25):
        policy, mean_reward = improve_policy(policy, environment, random)
        rewards.append(mean_reward)
    assert math.isclose(rewards[0], 0.75, abs_tol=0.05)  # a third of a random sample costs
    assert rewards[-1] > 0.87
