import math

import torch
from torch.testing import assert_close

from fedunlearn.learning import training_losses
from fedunlearn.models.gcn import GCN
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.prompt import PromptedFeatures, link_tokens, pool_tokens, tune_prompts
from tests.graphs import fitted, rng, small_graph

INPUTS, MODEL = fitted(small_graph())
TOKENS = torch.tensor([[[1.0, 0.0], [-1.0, 1.0]]])


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def test_tokens_link_only_above_the_threshold():
    assert_close(link_tokens(TOKENS, 0.5), torch.tensor([[[sigmoid(1), 0], [0, sigmoid(2)]]]))
    assert_close(link_tokens(TOKENS, 0.2)[0, 0, 1].item(), sigmoid(-1))


def test_tokens_are_aggregated_over_their_links_and_then_averaged():
    pooled = pool_tokens(TOKENS, torch.tensor([[[1.0, 0.5], [0.0, 1.0]]]), 2 * torch.eye(2))
    expected = [(math.tanh(1) + math.tanh(-2)) / 2, (math.tanh(1) + math.tanh(2)) / 2]
    assert_close(pooled, torch.tensor([expected]))


def test_prompts_act_as_additions_to_their_hosts_rows():
    hosts, prompts = torch.tensor([9, 2]), torch.arange(80.0).view(2, 40)
    expected = torch.tensor(INPUTS.graph.features.toarray())
    expected[hosts] += prompts
    assert_close(PromptedFeatures(INPUTS.features, hosts, prompts) @ torch.eye(40), expected)


def test_tuning_lowers_the_loss_with_the_gnn_frozen():
    model = {name: value.clone().requires_grad_() for name, value in MODEL.items()}
    prompted = tune_prompts(
        GCN, model, INPUTS, RegenOptions.parse({"prompts": 20, "prompt-epochs": 10}), rng()
    )

    before, after = (training_losses(GCN.logits(MODEL, g), g).mean() for g in (INPUTS, prompted))
    assert after < 0.9 * before
    assert_close(model, MODEL, rtol=0, atol=0)
    assert all(value.grad is None for value in model.values())
    moved = (prompted.features @ torch.eye(40) != INPUTS.features @ torch.eye(40)).any(dim=1)
    assert moved.sum() == 20
