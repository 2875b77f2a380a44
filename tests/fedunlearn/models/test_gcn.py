from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from fedunlearn import learning
from fedunlearn.graphs.graph import Part
from fedunlearn.models.gcn import GCN
from fedunlearn.models.gcn_skip import GCN_SKIP
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import SparseMatrix
from tests.graphs import CPU, fitted, rng, small_graph, without_dropout


class Reference(torch.nn.Module):
    """Stock torch-geometric, on dense features and an edge list."""

    def __init__(self, weights, graph):
        super().__init__()
        self.conv1 = GCNConv(*weights["conv1.weight"].shape)
        self.conv2 = GCNConv(*weights["conv2.weight"].shape)
        self.load_state_dict(theirs(weights))
        self.x = torch.tensor(graph.features.toarray())
        self.edges = torch.tensor(graph.adjacency.toarray()).nonzero().T

    def forward(self):
        return self.conv2(self.conv1(self.x, self.edges).relu(), self.edges)


def theirs(weights):
    return {k.replace(".weight", ".lin.weight"): v.detach().t() for k, v in weights.items()}


@given(st.integers(3, 80), st.sampled_from([0.0, 0.05, 0.9]), st.integers(0, 99))
def test_outputs_and_gradients_equal_torch_geometrics(nodes, density, seed):
    graph = small_graph(2 * nodes, density=density, seed=seed)
    graph = graph.subgraph(rng(seed).permutation(2 * nodes)[:nodes])  # some nodes end up alone
    start = GCN.initial(40, 8, 3, rng(seed))
    weights = {name: (value + 0.1).requires_grad_() for name, value in start.items()}
    reference = Reference(weights, graph)

    ours, expected = GCN.logits(weights, Inputs.of(graph, CPU)), reference()
    ours.square().mean().backward()
    expected.square().mean().backward()

    assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    gradients = theirs({name: value.grad for name, value in weights.items()})
    assert_close(
        gradients, {k: v.grad for k, v in reference.named_parameters()}, atol=1e-5, rtol=1e-4
    )


def test_local_training_equals_plain_adam_on_torch_geometric(monkeypatch):
    without_dropout(monkeypatch)
    graph = small_graph()
    start = GCN.initial(40, 8, 3, rng())
    reference, nodes = Reference(start, graph), graph.nodes(Part.TRAIN)
    optimiser = torch.optim.Adam(reference.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(5):
        optimiser.zero_grad()
        labels = torch.tensor(graph.labels[nodes])
        torch.nn.functional.cross_entropy(reference()[nodes], labels).backward()
        optimiser.step()

    ours = learning.train(GCN, start, Inputs.of(graph, CPU), steps=5, rate=0.01, rng=rng())

    assert_close(theirs(ours), dict(reference.state_dict()), atol=1e-4, rtol=1e-3)


def test_dropout_changes_the_output_and_keeps_its_mean():
    inputs, model = fitted(small_graph())
    random = rng()
    draws = torch.stack([GCN.logits(model, inputs, random) for _ in range(2000)])
    assert draws.std(dim=0).mean() > 0.1
    assert_close(draws.mean(dim=0), GCN.logits(model, inputs), atol=0.2, rtol=0)


@pytest.mark.parametrize(("density", "kind"), [(0.05, SparseMatrix), (0.9, torch.Tensor)])
def test_sparse_features_stay_sparse(density, kind):
    assert isinstance(Inputs.of(small_graph(density=density), CPU).features, kind)


@given(
    st.sampled_from([GCN, GCN_SKIP]),
    st.sampled_from([(40, 0.05), (40, 0.9), (4, 0.3)]),
    st.sampled_from([1, 10, 100]),
    st.sampled_from([(), (0.5, 1.0, 6.0)]),
    st.sampled_from([1, 7, 8]),
)
@settings(max_examples=60)
def test_the_gradient_by_hand_is_autograds(backbone, features, training, class_weights, hidden):
    graph = small_graph(121, features[0], density=features[1])
    parts = np.where(rng().permutation(graph.size) < training, Part.TRAIN, Part.TEST)
    inputs = Inputs.of(replace(graph, parts=parts, class_weights=class_weights), CPU)
    weights = {k: v + 0.1 for k, v in backbone.initial(features[0], hidden, 3, rng()).items()}

    def loss(own):
        return learning.training_losses(backbone.logits(own, inputs, rng(1)), inputs).mean()

    by_hand = backbone.training_gradient(weights, inputs, rng(1))
    assert_close(by_hand, learning.gradient_of(loss, weights), atol=1e-5, rtol=1e-4)


def test_a_subclass_is_trained_by_its_own_logits():
    class Silent(type(GCN)):
        def logits(self, weights, inputs, rng=None):
            return 0 * super().logits(weights, inputs, rng)

    inputs, start = Inputs.of(small_graph(), CPU), GCN.initial(40, 8, 3, rng())
    assert not any(
        g.any() for g in learning.training_gradient(Silent(), start, inputs, rng()).values()
    )
