from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fedunlearn.graphs.demo import demo_graph
from fedunlearn.graphs.graph import UNLABELLED, Graph, Part
from fedunlearn.graphs.partition import PARTITIONS
from fedunlearn.graphs.protocols import deal_clean, deal_paper, lend_to_neighbours
from fedunlearn.randomness import Dice
from tests.graphs import rng, small_graph

GRAPH = small_graph(600)
# Each node has a column of its own, by which it can be told at any client.
TAGGED = replace(GRAPH, features=sparse.eye_array(600, format="csr") * 3)
OWNERS = np.arange(600) // 100


def ids(graph, part=None):
    return set(graph.features.indices[slice(None) if part is None else graph.nodes(part)])


def cut_share(graph, owners):
    source, target = graph.adjacency.nonzero()
    return np.mean(owners[source] != owners[target])


@pytest.mark.parametrize("name", ["metis", "louvain"])
def test_communities_are_balanced_repeatable_and_cut_few_edges(name):
    graph = demo_graph()
    owners = PARTITIONS[name](graph, 10, rng())
    assert np.array_equal(owners, PARTITIONS[name](graph, 10, rng()))
    assert np.bincount(owners).min() > 200
    assert (
        cut_share(graph, owners)
        < 0.15
        < 0.8
        < cut_share(graph, PARTITIONS["random"](graph, 10, rng()))
    )


@pytest.mark.parametrize("name", PARTITIONS)
@pytest.mark.parametrize("edges", [np.empty((2, 0), int), np.array(np.triu_indices(60))])
def test_every_client_gets_nodes_of_a_graph_without_communities(name, edges):
    graph = Graph.from_edges(sparse.eye_array(60), edges, np.arange(60) % 2)
    assert set(PARTITIONS[name](graph, 4, rng())) == {0, 1, 2, 3}


@given(st.floats(0, 1), st.integers(2, 6))
def test_overlap_is_the_share_of_a_clients_nodes_that_another_holds(overlap, clients):
    owners = np.arange(600) * clients // 600
    holdings = lend_to_neighbours(GRAPH, owners, clients, overlap, rng())
    holders = np.bincount(np.concatenate(holdings), minlength=600)
    assert holders.min() >= 1
    for nodes in holdings:
        assert np.mean(holders[nodes] > 1) == pytest.approx(overlap, abs=0.02)


def test_clean_never_tests_on_a_node_that_anyone_trains_on():
    graphs = [share.graph for share in deal_clean(TAGGED, OWNERS, 6, 0.4, Dice(0))]
    train, val, test = (set().union(*(ids(g, part) for g in graphs)) for part in list(Part)[1:])
    assert (len(train), len(val), len(test), len(train | val | test)) == (360, 120, 120, 600)


def test_paper_shares_with_all_splits_apart_and_normalises():
    graphs = [share.graph for share in deal_paper(TAGGED, OWNERS, 6, 0.2, Dice(0))]
    assert len(set.intersection(*map(ids, graphs))) == 120
    assert ids(graphs[0], Part.TEST) & ids(graphs[1], Part.TRAIN)
    shares = np.bincount(graphs[0].parts) / graphs[0].size
    np.testing.assert_allclose(shares, [0.3, 0.4, 0.1, 0.2], atol=0.01)
    np.testing.assert_allclose(graphs[0].features.sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("deal", [deal_clean, deal_paper])
def test_unlabelled_nodes_are_in_no_part(deal):
    graph = replace(GRAPH, labels=np.where(np.arange(600) % 2, GRAPH.labels, UNLABELLED))
    for _, own in deal(graph, OWNERS, 6, 0.2, Dice(0)):
        assert set(own.parts[own.labels == UNLABELLED]) == {Part.UNUSED}


def test_the_dirichlet_partition_skews_the_classes_as_a_concentration_of_0_3_does():
    graph = small_graph(20_000, features=3, classes=100)
    counts = np.zeros((100, 10))
    np.add.at(counts, (graph.labels, PARTITIONS["dirichlet"](graph, 10, rng())), 1)
    variance = 0.1 * 0.9 / (10 * 0.3 + 1)
    assert np.var(counts / 200) == pytest.approx(variance, rel=0.15)
