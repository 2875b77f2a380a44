"""The second paper's experiments: its split, its poison, and poison that spreads."""

import numpy as np
import pytest

from fedunlearn.graphs import sanity
from fedunlearn.graphs.graph import Part
from fedunlearn.graphs.poison import FORMS, Poison
from tests.experiments import experiment
from tests.graphs import assert_same_graph, rng, small_graph

GRAPH = small_graph(300)


def test_the_codes_split_leaves_a_small_class_no_test_nodes():
    uneven = GRAPH.subgraph(np.flatnonzero((GRAPH.labels != 1) | (np.arange(300) < 120)))
    graph = sanity.prepare(uneven, "paper", rng())
    assert list(np.bincount(graph.labels[graph.nodes(Part.TRAIN)])) == [64, 40, 64]
    assert (len(graph.nodes(Part.TEST)), set(graph.labels[graph.nodes(Part.TEST)])) == (48, {0, 2})


def test_injected_nodes_have_the_trigger_and_the_label_and_only_those_found_are_erased():
    plot = Poison(20, 1, 0.5).inject(GRAPH, 6, FORMS["code"], rng())
    assert_same_graph(plot.before.subgraph(np.arange(300)), GRAPH)
    added = plot.before.subgraph(np.arange(300, 320))
    assert added.features.toarray()[:, -6:].all()
    assert (set(added.labels), set(added.parts)) == ({1}, {Part.TRAIN})
    assert (len(plot.gone), plot.gone.min() >= 300) == (10, True)
    probe = plot.poisoned(Part.TEST)
    assert list(probe.nodes(Part.TEST)) == [n for n in GRAPH.nodes(Part.TEST) if n % 3 != 1]
    assert list(np.flatnonzero(probe.features.toarray()[:, -6:].all(1))) == list(
        GRAPH.nodes(Part.TEST)
    )


def test_spreading_poison_is_scored_on_its_clean_neighbours_in_the_clean_graph():
    plot = Poison(30, 1, 1).spread(GRAPH, 10, Part.TEST, rng())
    probe, neighbours = plot.poisoned(Part.TEST), np.unique(plot.before.adjacency[300:].indices)
    assert list(probe.nodes(Part.TEST)) == list(neighbours)
    assert (len(neighbours), set(GRAPH.parts[neighbours])) == (10, {Part.TEST})
    assert (probe.features != GRAPH.features).nnz == (probe.adjacency != GRAPH.adjacency).nnz == 0


@pytest.mark.parametrize(("asked", "clients"), [("injection", 1), ("spread", 3)])
def test_the_poison_works_until_it_is_erased(asked, clients, tmp_path):
    settings = {"request": asked, "clients": clients, "seeds": 0, "rounds": 100}
    rows = {row["method"]: row for row in experiment(tmp_path, settings)["rows"]}
    assert rows["none"]["psr"] > 0.7 > 0.2 > max(rows[m]["psr"] for m in ("retrain", "rebuild"))
    assert rows["retrain"]["f1_forget"] < 0.3 < 0.7 < rows["none"]["f1_forget"]
    assert asked == "spread" or rows["scrub"]["psr"] <= rows["retrain"]["psr"] + 0.02
    assert min(row["f1"] for row in rows.values()) > 0.7
