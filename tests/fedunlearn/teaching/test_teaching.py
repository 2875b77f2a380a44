"""SCRUB and MEGU against plain loops on torch-geometric's layers, with torch's own SGD."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div
from torch.nn.utils import clip_grad_norm_
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from fedunlearn.change import Change
from fedunlearn.graphs.deletion import delete_edges, delete_features
from fedunlearn.graphs.graph import Part
from fedunlearn.models.gcn import GCN
from fedunlearn.models.inputs import Inputs, normalised_adjacency
from fedunlearn.randomness import Dice
from fedunlearn.simulation.clients import SimulatedHolding
from fedunlearn.simulation.scenario import Role
from fedunlearn.steps import Client
from fedunlearn.teaching import steps
from fedunlearn.teaching.influence import influenced_nodes, similarities
from strategies.method import Past
from strategies.methods.megu import MEGU, MutualEvolution
from strategies.methods.scrub import SCRUB
from strategies.request import Request
from tests.graphs import CPU, fitted, rng, small_graph, without_dropout
from tests.replies import job_of, scripted

GRAPH = small_graph(120)
# Two halves without an edge between them, so that one client and two hold the same.
HALVES = [np.arange(40), np.arange(40, 120)]
_same_half = np.equal.outer(*[np.arange(120) < 40] * 2)
GRAPH = replace(GRAPH, adjacency=GRAPH.adjacency.multiply(_same_half).tocsr())
GRAPH.adjacency.eliminate_zeros()
_, MODEL = fitted(GRAPH)
GONE = GRAPH.nodes(Part.TRAIN)[[0, 1, 2, 3, -1]]


@pytest.fixture(autouse=True)
def no_dropout(monkeypatch):
    without_dropout(monkeypatch)


def change_of(nodes):
    stays = np.flatnonzero(~np.isin(nodes, GONE))
    return Change(GRAPH.subgraph(nodes), GRAPH.subgraph(nodes[stays]), stays, CPU)


def run(method, name, options, parts):
    changes = dict(zip("ab", map(change_of, parts), strict=False))

    def answer(client, header, order):
        change = changes[client]
        holding = SimulatedHolding(Inputs.of(change.kept, CPU), Role(None, change, {}), Part.TEST)
        return method.steps[0].run(Client(holding, GCN, Dice(0, client, header.round)), order)

    job = job_of(scripted(answer, list(changes)), 40, 3, options={name: options})
    return job, method.serve(
        name, job, Request(list(changes), [], list(changes)), Past(MODEL, {})
    ).model


class Plain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = GCNConv(40, 16), GCNConv(16, 3)
        self.load_state_dict({k.replace("weight", "lin.weight"): v.t() for k, v in MODEL.items()})

    def forward(self, cut=False):
        edges = np.array(GRAPH.adjacency.nonzero(), np.int64)
        edges = torch.tensor(edges[:, ~(cut & np.isin(edges, GONE).any(axis=0))])
        return self.conv2(self.conv1(torch.tensor(GRAPH.features.toarray()), edges).relu(), edges)

    def weights(self):
        return {k.replace("lin.", ""): v.t() for k, v in self.state_dict().items()}


def kl(teacher, student, temperature):
    target = (teacher.detach() / temperature).softmax(1)
    return kl_div((student / temperature).log_softmax(1), target, reduction="batchmean")


@pytest.mark.parametrize("parts", [[np.arange(120)], HALVES], ids=["one client", "two"])
@pytest.mark.parametrize("clip", [1e9, 0.1])
def test_scrub_takes_the_steps_of_its_source(clip, parts):
    student, teacher, labels = Plain(), Plain(), torch.tensor(GRAPH.labels)
    sgd = torch.optim.SGD(student.parameters(), 0.2, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(sgd, 1, 0.2, 6)
    for ascends in (True, False, True, False, False, False):
        nodes = GONE if ascends else np.setdiff1d(GRAPH.nodes(Part.TRAIN), GONE)
        own, taught = student(cut=not ascends)[nodes], teacher(cut=not ascends)[nodes]
        loss = cross_entropy(own, labels[nodes]) + 0.05 * 16 * kl(taught, own, 4)
        sgd.zero_grad()
        (-loss if ascends else loss).backward()
        clip_grad_norm_(student.parameters(), clip)
        sgd.step()
        schedule.step()
    _, found = run(SCRUB, "scrub", {"steps": 6, "ascents": 2, "rate": 0.2, "clip": clip}, parts)
    assert_close(found, student.weights(), atol=1e-4, rtol=1e-4)
    assert (found["conv2.weight"] - MODEL["conv2.weight"]).abs().max() > 0.01


@pytest.mark.parametrize("parts", [[np.arange(120)], HALVES], ids=["one client", "two"])
@pytest.mark.parametrize("clip", [1e9, 1])
def test_megu_takes_the_steps_of_its_source(clip, parts):
    job, found = run(MEGU, "megu", {"runs": 2, "steps": 3, "kappa": 0.3, "clip": clip}, parts)
    model, near = Plain(), np.concatenate([p[influenced_nodes(change_of(p))] for p in parts])
    for number in range(2):
        drawn, module = MutualEvolution(job, [], None)._new_module(number), torch.nn.Linear(3, 3)
        module.load_state_dict({k: drawn[f"{steps.MODULE}.{k}"].t() for k in ("weight", "bias")})
        guessed, sgd = (
            model().argmax(1),
            torch.optim.SGD([*model.parameters(), *module.parameters()], 0.05),
        )
        for _ in range(3):
            u = module(z := model(cut=True))
            forgetting = kl(u[GONE], z[GONE], 1.5) - cross_entropy(u[GONE], guessed[GONE])
            keeping = kl(z[near], u[near], 1.5) + cross_entropy(z[near], guessed[near])
            sgd.zero_grad()
            (0.3 * forgetting + keeping).backward()
            clip_grad_norm_([*model.parameters(), *module.parameters()], clip)
            sgd.step()
    assert_close(found, model.weights(), atol=1e-4, rtol=1e-4)
    assert (found["conv2.weight"] - MODEL["conv2.weight"]).abs().max() > 0.01


def test_influence_is_the_cosine_after_reversing_the_erased_features():
    smoothing, old = normalised_adjacency(GRAPH).toarray(), GRAPH.features.toarray()
    new = np.where(np.isin(np.arange(120), GONE)[:, None], 1 - old, old)
    old, new = (torch.tensor(smoothing @ smoothing @ features) for features in (old, new))
    cosines = torch.cosine_similarity(old, new).numpy()
    np.testing.assert_allclose(similarities(GRAPH, GONE, np.arange(120)), cosines, atol=1e-5)
    chosen = influenced_nodes(change_of(np.arange(120)))
    others = np.setdiff1d(np.arange(120), [*chosen, *GONE])
    assert not np.isin(chosen, GONE).any()
    assert cosines[chosen].max() < cosines[others].min()


def test_a_change_finds_what_each_kind_of_request_has_touched():
    def change(plot):
        return Change(plot.before, plot.after, np.arange(120), CPU)

    edges, features = (
        change(delete_edges(GRAPH, 0.05, rng())),
        change(delete_features(GRAPH, 0.1, rng())),
    )
    lost = np.diff(GRAPH.adjacency.indptr) != np.diff(edges.kept.adjacency.indptr)
    assert (list(edges.touched), len(edges.blanked)) == (list(np.flatnonzero(lost)), 0)
    emptied = (GRAPH.features.sum(axis=1) > 0) & (features.kept.features.sum(axis=1) == 0)
    assert (list(features.touched), features.cut.nnz) == (list(np.flatnonzero(emptied)), 0)
    assert list(change_of(np.arange(120)).touched) == list(GONE)
