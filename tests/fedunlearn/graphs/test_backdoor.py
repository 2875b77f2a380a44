import numpy as np

from fedunlearn.graphs.backdoor import Backdoor
from fedunlearn.graphs.graph import Part
from tests.graphs import assert_same_graph, rng, small_graph

GRAPH = small_graph(200)
BACKDOOR = Backdoor.draw([GRAPH], 4, rng())


def carriers(graph):
    return np.flatnonzero(graph.adjacency[:200][:, 200:].sum(axis=1))


def test_a_tenth_of_the_training_nodes_is_triggered_and_relabelled():
    poisoned = BACKDOOR.plant(GRAPH, rng())
    victims = np.flatnonzero(poisoned.labels[:200] != GRAPH.labels)
    assert len(victims) == 12
    assert np.array_equal(victims, carriers(poisoned))
    assert set(poisoned.labels[victims]) == {BACKDOOR.target}
    assert set(GRAPH.parts[victims]) == {Part.TRAIN}
    assert np.array_equal(poisoned.nodes(Part.TRAIN), GRAPH.nodes(Part.TRAIN))


def test_each_victim_has_its_own_copy_on_one_edge():
    attached = BACKDOOR.attach(GRAPH, np.array([7, 3]))
    assert np.array_equal(attached.adjacency[:200][:, 200:].nonzero(), [[3, 7], [5, 0]])
    for first in (200, 205):
        assert_same_graph(attached.subgraph(np.arange(first, first + 5)), BACKDOOR.trigger)


def test_success_is_measured_only_on_test_nodes_of_other_classes():
    probe = BACKDOOR.probe(GRAPH)
    expected = [node for node in GRAPH.nodes(Part.TEST) if GRAPH.labels[node] != BACKDOOR.target]
    assert list(probe.nodes(Part.TEST)) == expected == list(carriers(probe))
    assert set(probe.labels[expected]) == {BACKDOOR.target}


def test_a_graph_without_victims_is_left_as_it_is():
    only_target = GRAPH.subgraph(np.flatnonzero(GRAPH.labels == BACKDOOR.target))
    assert_same_graph(BACKDOOR.plant(only_target, rng()), only_target)


def test_the_trigger_has_the_asked_length_and_is_unlike_the_target_class():
    for seed in range(10):
        backdoor = Backdoor.draw([GRAPH], 7, rng(seed))
        assert 6 < backdoor.trigger.feature_norm() / GRAPH.feature_norm() < 8
        favoured = np.arange(40) % 3 == backdoor.target
        features = backdoor.trigger.features.toarray()
        assert features[:, favoured].sum() < features[:, ~favoured].sum()
