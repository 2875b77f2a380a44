import math
from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from fedunlearn.graphs.graph import Part
from fedunlearn.learning import training_losses
from fedunlearn.models.gcn import GCN
from fedunlearn.randomness import Dice
from fedunlearn.regen import steps
from fedunlearn.regen.ascent import ascend, ascent_losses
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.policy import new_policy
from fedunlearn.steps import Client, Parcel
from fedunlearn.weights import add, norm, scale
from tests.graphs import fitted, rng, small_graph

INPUTS, MODEL = fitted(small_graph())


def ascended(steps=40, guide=None, inputs=INPUTS, **options):
    return ascend(GCN, MODEL, inputs, RegenOptions.parse(options), steps=steps, guide=guide)


def losses(model):
    return training_losses(GCN.logits(model, INPUTS), INPUTS)


@pytest.mark.parametrize("balanced", [True, False])
def test_each_node_moves_up_its_cross_entropy(balanced):
    logits = torch.tensor([[2.0, 0.0, 1.0], [0.0, 6.0, 0.0]], requires_grad=True)
    labels = torch.tensor([0, 1])
    (ours,) = torch.autograd.grad(ascent_losses(logits, labels, balanced=balanced).sum(), logits)
    (plain,) = torch.autograd.grad(cross_entropy(logits, labels, reduction="sum"), logits)
    p = logits.softmax(dim=1)[[0, 1], labels][:, None].detach()
    assert_close(ours, -plain * (p / (1 - p) if balanced else 1), atol=1e-4, rtol=1e-3)


def test_a_node_learnt_beyond_float_precision_still_has_a_gradient():
    logits = torch.tensor([[200.0, 0.0]], requires_grad=True)
    ascent_losses(logits, torch.tensor([0]), balanced=True).backward()
    assert_close(logits.grad, torch.tensor([[1.0, -1.0]]))


def test_a_long_ascent_ends_at_chance_and_not_beyond():
    assert losses(MODEL).mean() < 0.2
    assert_close(losses(ascended(steps=500)), torch.full((36,), math.log(3)), atol=0.02, rtol=0)


def test_the_ascent_is_torchs_adam_on_gradients_clipped_to_length_one():
    guide, own = scale(MODEL, 0.9), {k: v.clone().requires_grad_() for k, v in MODEL.items()}
    adam = torch.optim.Adam(own.values(), 0.01)
    for _ in range(4):
        distance = sum((own[name] - guide[name]).square().sum() for name in own)
        adam.zero_grad()
        (5 * distance - losses(own).mean()).backward()
        assert torch.nn.utils.clip_grad_norm_(own.values(), 1) > 2
        adam.step()
    found = ascended(4, guide, guidance=5, balanced=False, **{"ascent-rate": 0.01})
    assert_close(found, own, atol=1e-5, rtol=0)


def test_the_guide_draws_the_model_towards_it():
    guide = scale(MODEL, 0.9)
    distance = [norm(add(ascended(guide=guide, guidance=g), guide, -1)) for g in (0, 10)]
    assert distance[1] < distance[0] / 4


def test_a_sample_without_training_nodes_changes_nothing():
    sample = INPUTS.subgraph(INPUTS.graph.nodes(Part.TEST))
    assert_close(ascended(inputs=sample), MODEL, rtol=0, atol=0)


def upload(privacy=None, rule=None, **options):
    client = Client(
        SimpleNamespace(inputs=INPUTS, noise_key=lambda upload: "noise"), GCN, Dice(0, "a", 2)
    )
    arrays = {"model": MODEL, "guide": MODEL, "policy": new_policy(40, rng())}
    reply = steps.unlearn.run(
        client, Parcel(arrays, {"options": options, "rule": rule, "privacy": privacy})
    )
    assert (list(reply.arrays), reply.values) == (["update"], {})  # nothing else leaves
    return reply.arrays["update"]


@pytest.mark.parametrize("option", [{"prompt-epochs": 0}, {"sampling-rate": 0.1}, {"guidance": 1}])
def test_a_leavers_step_uses_the_sample_the_prompts_and_the_guide(option):
    assert norm(add(upload(**option), upload(), -1)) > 0.05 * norm(upload())


def test_a_private_upload_is_clipped_and_noised_and_a_retry_resends_it():
    budget = {"epsilon": 1, "delta": 1e-5, "clip": 0.01, "releases": 1}
    assert norm(upload(budget | {"noise_std": 0})) == pytest.approx(0.01, rel=1e-4)
    noised = upload(budget | {"noise_std": 2})
    assert noised["conv1.weight"].std() == pytest.approx(2, rel=0.1)
    assert_close(upload(budget | {"noise_std": 2}), noised, rtol=0, atol=0)
