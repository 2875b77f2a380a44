from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fedunlearn import learning
from fedunlearn.graphs.graph import Part
from fedunlearn.models.gcn import GCN
from fedunlearn.randomness import Dice
from fedunlearn.rivals import ascent, per_node, steps
from fedunlearn.rivals.options import PgaOptions, SgaOptions
from fedunlearn.rivals.orthogonal import bounded_losses, orthogonal_to
from fedunlearn.sampling import sample_by_rule
from fedunlearn.steps import Client, Parcel
from fedunlearn.weights import add, norm
from tests.graphs import fitted, rng, small_graph
from tests.replies import weights

INPUTS, MODEL = fitted(small_graph(90))


def leaver():
    return ascent.Leaver(GCN, INPUTS, None)  # without dropout


def flat(model):
    return torch.cat([model[name].flatten() for name in sorted(model)])


def reply_to(step, **values):
    client = Client(SimpleNamespace(inputs=INPUTS), GCN, Dice(0, "a"))
    return step.run(client, Parcel({"model": MODEL, "last": MODEL}, values)).arrays


@pytest.fixture(scope="module")
def each_nodes_gradient():
    def loss_of(node):
        return lambda own: learning.training_losses(GCN.logits(own, INPUTS), INPUTS)[node]

    nodes = range(len(INPUTS.nodes[Part.TRAIN]))
    return torch.stack([flat(learning.gradient_of(loss_of(node), MODEL)) for node in nodes])


@pytest.mark.parametrize("rule", ["random", "degree"])
def test_a_sample_is_k_nodes_and_their_neighbours(rule):
    sizes = [sample_by_rule(INPUTS, rule, 0.1, hops, rng()).graph.size for hops in (0, 1, 2)]
    assert 9 == sizes[0] < sizes[1] < sizes[2]


def test_the_degree_rule_takes_the_best_connected_nodes_and_the_random_one_does_not():
    degrees = np.diff(INPUTS.graph.adjacency.indptr)
    for rule in ("degree", "random"):
        chosen = sample_by_rule(INPUTS, rule, 0.2, 0, rng()).features.rows
        assert (sorted(degrees[chosen]) == sorted(degrees)[-18:]) == (rule == "degree")


def test_sga_with_sgd_steps_up_the_gradient():
    options = SgaOptions(optimiser="sgd", step=0.01, steps=1)
    moved = flat(ascent.sga(leaver(), MODEL, leaver().loss, options)) - flat(MODEL)
    gradient = flat(learning.gradient_of(leaver().loss, MODEL))
    assert_close(moved, gradient * 0.01 * norm(MODEL) / gradient.norm(), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_sga_stops_once_the_training_nodes_do_no_better_than_held_out_ones(optimiser):
    options = {"optimiser": optimiser, "step": 0.005, "steps": 200}
    stopped, unbounded = (
        ascent.sga(leaver(), MODEL, leaver().loss, SgaOptions.parse(options | {"stop-at": share}))
        for share in (0.9, 0)
    )
    before, after, wrecked = (leaver().accuracy(m, Part.TRAIN) for m in (MODEL, stopped, unbounded))
    assert before > 0.9 * leaver().accuracy(MODEL, Part.VAL) >= after > wrecked + 0.1


@pytest.mark.parametrize(
    ("step", "values"),
    [
        (steps.ascend_sample, {"rule": "random"}),
        (steps.ascend_sample, {"rule": "degree"}),
        (steps.ascend_elastically, {}),
        (steps.ascend_in_ball, {"radius": 10}),
    ],
    ids=["sga-random", "sga-degree", "ewc-sga", "pga"],
)
def test_the_update_that_a_leaver_sends_raises_its_loss(step, values):
    update = reply_to(step, options={}, **values)["update"]
    down, before, up = (leaver().loss(add(MODEL, update, sign)) for sign in (-1, 0, 1))
    assert up > max(down, before)


def test_the_fisher_information_is_the_mean_of_each_nodes_squared_gradient(each_nodes_gradient):
    expected = each_nodes_gradient.square().mean(dim=0)
    found = flat(per_node.fisher(GCN, MODEL, INPUTS, rng(), probes=1000))
    assert (found - expected).norm() < 0.1 * expected.norm()


def test_ewc_holds_back_the_weights_that_matter_and_no_others():
    fisher = {k: torch.full_like(v, float(k.startswith("conv2"))) for k, v in MODEL.items()}
    options = SgaOptions(step=0.005, steps=20)
    free, held = (
        add(
            ascent.sga(leaver(), MODEL, ascent.elastic(leaver(), MODEL, fisher, λ), options),
            MODEL,
            -1,
        )
        for λ in (0, 100)
    )
    assert held["conv2.weight"].norm() < 0.1 * free["conv2.weight"].norm()
    assert held["conv1.weight"].norm() > 0.8 * free["conv1.weight"].norm()


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_pga_raises_the_loss_and_never_leaves_its_ball(optimiser):
    options = PgaOptions(optimiser=optimiser, step=0.05, steps=30, distance=100)
    result = ascent.pga(leaver(), MODEL, MODEL, 0.7, options)
    assert norm(add(result, MODEL, -1)) == pytest.approx(0.7, rel=1e-3)
    assert leaver().loss(result) > leaver().loss(MODEL)


def test_pga_stops_when_it_is_far_enough_from_the_leavers_last_model():
    options = PgaOptions(step=0.002, steps=500, distance=0.1)
    moved = norm(add(ascent.pga(leaver(), MODEL, MODEL, 1000, options), MODEL, -1))
    assert 0.1 < moved / norm(MODEL) < 0.11


def test_each_nodes_gradient_norm_is_estimated(each_nodes_gradient):
    found = per_node.gradient_norms(GCN, MODEL, INPUTS, rng(), probes=400)
    assert_close(found, each_nodes_gradient.norm(dim=1), rtol=0.2, atol=0.003)


def test_noisy_gd_clips_each_nodes_gradient(each_nodes_gradient):
    norms = each_nodes_gradient.norm(dim=1)
    clip = float(norms.median())
    expected = torch.stack([g * min(1, clip / g.norm()) for g in each_nodes_gradient]).mean(dim=0)
    assert_close(flat(per_node.clipped_mean_gradient(GCN, MODEL, INPUTS, norms, clip)), expected)


def test_a_noisy_gd_client_clips_to_the_length_that_it_is_told(each_nodes_gradient):
    norms = each_nodes_gradient.norm(dim=1, keepdim=True)
    clip = float(norms.quantile(0.25))
    expected = (each_nodes_gradient * (clip / norms).clamp(max=1)).mean(dim=0)
    found = flat(reply_to(steps.find_clipped_gradient, clip=clip)["gradient"])
    assert (found - expected).norm() < 0.6 * expected.norm()  # the norms are estimates


@pytest.mark.parametrize("leaves", [True, False])
def test_in_fedosd_only_a_leaver_sends_the_gradient_that_lowers_its_labels(leaves):
    own = {name: value.clone().requires_grad_() for name, value in MODEL.items()}
    nodes = INPUTS.nodes[Part.TRAIN]
    p = GCN.logits(own, INPUTS).softmax(dim=1)[nodes, INPUTS.labels[nodes]]
    (-(1 - p / 2 if leaves else p).log().mean()).backward()
    found = reply_to(steps.find_opposed_gradient, leaves=leaves)["gradient"]
    assert_close(found, {name: value.grad for name, value in own.items()})


def test_fedosds_loss_is_bounded_and_falls_with_the_labels_probability():
    probabilities = torch.tensor([1.0, 0.5, 1e-30])
    expected = torch.tensor([2, 4 / 3, 1]).log()
    assert_close(bounded_losses(-probabilities.log()), expected)


@given(st.integers(1, 6), st.integers(0, 99))
def test_fedosds_direction_is_the_residual_of_least_squares_at_full_length(count, seed):
    gradient, *others = rng(seed).normal(size=(count + 1, 12))
    others = np.array([*others, others[0]])  # two clients alike make the system singular
    residual = gradient - others.T @ np.linalg.lstsq(others.T, gradient)[0]
    found = orthogonal_to(weights(*gradient), [weights(*other) for other in others])["w"]
    expected = residual * np.linalg.norm(gradient) / np.linalg.norm(residual)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_gradient_that_the_others_span_gives_no_direction():
    assert norm(orthogonal_to(weights(0.3, 0.7), [weights(1, 2), weights(3, 1)])) == 0
