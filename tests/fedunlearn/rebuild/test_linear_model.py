from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch.testing import assert_close

from fedunlearn.graphs.graph import Part
from fedunlearn.models.gcn import GCN
from fedunlearn.models.gcn_skip import GCN_SKIP
from fedunlearn.models.inputs import Inputs, normalised_adjacency
from fedunlearn.models.linear import BLEND, Mix
from fedunlearn.rebuild import sums
from fedunlearn.rebuild.lbfgs import Lbfgs
from fedunlearn.rebuild.ridge import Ridge, Totals
from tests.graphs import CPU, rng, small_graph

CLIENTS = [Inputs.of(small_graph(150, 12, density=0.2, seed=seed), CPU) for seed in range(3)]


def propagated(inputs, mix):
    """Z, formed densely."""
    a, x = normalised_adjacency(inputs.graph).toarray(), inputs.graph.features.toarray()
    z = mix.own * x + mix.near * a @ x + mix.far * a @ a @ x
    return torch.tensor(np.c_[z, np.ones(len(z))], dtype=torch.float32)


def summed(inputs, omega):
    return sums.local_sums(inputs, sums.safe_nodes(inputs), BLEND, omega, rng())


def moments_of(clients, omega):
    totals = Totals(omega, 3)
    for inputs in clients:
        totals.add(summed(inputs, omega))
    return totals.moments()


@pytest.mark.parametrize("hidden", [2, 64])
@pytest.mark.parametrize(("backbone", "mix"), [(b, m) for b in (GCN, GCN_SKIP) for m in b.mixes])
def test_a_network_computes_the_linear_model_that_it_holds(backbone, mix, hidden):
    linear = torch.tensor(rng().normal(size=(13, 3)), dtype=torch.float32)
    weights = backbone.holding(mix, linear, hidden, rng())
    assert_close(backbone.logits(weights, CLIENTS[0]), propagated(CLIENTS[0], mix) @ linear)
    assert weights.keys() == backbone.initial(12, 64, 3, rng()).keys()


@pytest.mark.parametrize("mix", [*GCN_SKIP.mixes, Mix(0, 2, 0)])
def test_a_mix_multiplies_as_its_matrix_does(mix):
    z, inputs = propagated(CLIENTS[0], mix), CLIENTS[0]
    linear, dense = (torch.tensor(rng().normal(size=(n, 3))).float() for n in (13, 150))
    assert_close(mix.times(inputs, linear), z @ linear)
    assert_close(mix.transposed_times(inputs, dense), z.T @ dense)


def test_a_network_computes_the_model_with_weights_apart_for_neighbours():
    linear = torch.tensor(rng().normal(size=(13, 6)), dtype=torch.float32)
    own, near = propagated(CLIENTS[0], Mix(1, 0, 0)), propagated(CLIENTS[0], Mix(0, 2, 0))
    expected = own @ linear[:, :3] + near @ linear[:, 3:]
    assert_close(GCN_SKIP.logits(GCN_SKIP.holding_apart(linear, 2, rng()), CLIENTS[0]), expected)


@pytest.mark.parametrize("class_weights", [(), (0.5, 1.0, 6.0)])
def test_with_a_full_sketch_the_sums_give_ridge_regression_on_the_pooled_nodes(
    class_weights, monkeypatch
):
    monkeypatch.setattr(sums, "PROBES", 20_000)
    omega = sums.sketching_matrix(12, 12, 0)
    clients = [Inputs.of(replace(c.graph, class_weights=class_weights), CPU) for c in CLIENTS]
    moments = moments_of(clients, omega)

    z = torch.cat([propagated(c, BLEND)[c.nodes[Part.TRAIN]] for c in CLIENTS])
    y = torch.eye(3)[torch.cat([c.labels[c.nodes[Part.TRAIN]] for c in CLIENTS])]
    counts = y @ torch.tensor(class_weights or [1.0] * 3)
    weighted, penalty = z.T * counts / counts.sum(), torch.diag(torch.tensor([0.05] * 12 + [0]))
    expected = torch.linalg.solve(weighted @ z + penalty, weighted @ y)
    assert_close(Ridge(moments, 0.05).fit(), expected, atol=0.01, rtol=0)


def test_without_a_sketch_the_variances_stand_in():
    omega = sums.sketching_matrix(12, 0, 0)
    moments = moments_of(CLIENTS, omega)
    z = torch.cat([propagated(c, BLEND)[c.nodes[Part.TRAIN], :-1] for c in CLIENTS])
    assert_close(moments.diagonal, z.var(dim=0), atol=0, rtol=0.6)


def test_a_client_leaves_out_what_too_few_nodes_stand_behind():
    graph = small_graph(60, 40)
    training = graph.nodes(Part.TRAIN)
    graph.labels[training] = np.r_[2, 2, np.arange(len(training) - 2) % 2]
    inputs = Inputs.of(graph, CPU)
    narrow, wide = (summed(inputs, sums.sketching_matrix(40, width, 0)) for width in (17, 18))
    assert narrow["classes"][-1].tolist() == [17, 17, 0]
    assert not narrow["classes"][:, 2].any()
    assert ("sketch" in narrow, "sketch" in wide) == (True, False)


@pytest.mark.parametrize("guess", [0.01, 1, 300])
def test_lbfgs_finds_scipys_minimum_however_bad_its_first_step(guess):
    z = torch.tensor(rng().normal(size=(50, 5)) * [1, 1, 3, 3, 9])
    y = torch.tensor(rng(1).integers(2, size=50) * 2.0 - 1)

    def objective(w):
        return torch.nn.functional.softplus(-y * (z @ w)).mean() + 0.01 * w.square().sum()

    optimiser, point = Lbfgs(lambda gradient: guess * gradient), torch.zeros(5, dtype=torch.float64)
    for _ in range(40):
        point = optimiser.step(point, float(objective(point)), torch.func.grad(objective)(point))
    expected = minimize(lambda w: float(objective(torch.tensor(w))), np.zeros(5)).x
    assert_close(point, torch.tensor(expected), atol=1e-3, rtol=0)
