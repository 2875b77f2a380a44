"""Each backbone beside the torch-geometric layers that it stands for."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.nn import GATConv, SAGEConv, SGConv

from fedunlearn.catalog import BACKBONES
from fedunlearn.models.inputs import Inputs
from tests.graphs import CPU, rng, small_graph


def layer(module, x, edges, **parameters):
    named = {name.replace("__", "."): value for name, value in parameters.items()}
    return torch.func.functional_call(module, named, (x, edges), strict=True)


def sage(w, x, edges):
    for name, then in (("conv1", torch.relu), ("conv2", torch.clone)):
        own, others = w[f"{name}.weight"], w[f"{name}.neighbours"]
        given = {"lin_l__weight": others.T, "lin_l__bias": w[f"{name}.bias"]}
        x = then(layer(SAGEConv(*own.shape), x, edges, lin_r__weight=own.T, **given))
    return x


def gat(w, x, edges):
    for name, then in (("conv1", torch.nn.functional.elu), ("conv2", torch.clone)):
        heads, width = w[f"{name}.source"].shape
        given = {"att_src": w[f"{name}.source"][None], "att_dst": w[f"{name}.target"][None]}
        given |= {"lin__weight": w[f"{name}.weight"].T, "bias": w[f"{name}.bias"]}
        x = then(layer(GATConv(x.shape[1], width, heads), x, edges, **given))
    return x


def sgc(w, x, edges):
    given = {"lin__weight": w["conv.weight"].T, "lin__bias": w["conv.bias"]}
    return layer(SGConv(*w["conv.weight"].shape, K=2), x, edges, **given)


@pytest.mark.parametrize("reference", [sage, gat, sgc])
@given(st.integers(3, 60), st.sampled_from([0.05, 0.9]), st.sampled_from([5, 16]))
def test_outputs_and_gradients_equal_torch_geometrics(reference, nodes, density, hidden):
    backbone, whole = BACKBONES.load(reference.__name__), small_graph(2 * nodes, density=density)
    inputs = Inputs.of(whole, CPU).subgraph(rng().permutation(2 * nodes)[:nodes])
    start = backbone.initial(40, hidden, 3, rng(nodes))
    weights = {name: (value + 0.1).requires_grad_() for name, value in start.items()}
    x = torch.tensor(inputs.graph.features.toarray())
    edges = torch.tensor(inputs.graph.adjacency.toarray()).nonzero().T

    outputs = backbone.logits(weights, inputs), reference(weights, x, edges)

    assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out.square().mean(), [*weights.values()]) for out in outputs]
    assert_close(*gradients, atol=1e-3, rtol=1e-3)
