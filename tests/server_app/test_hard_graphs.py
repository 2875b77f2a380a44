import numpy as np
import pytest

from benchmarks.hard_graphs import HARD_GRAPHS
from benchmarks.life_cycle import pooled_accuracy
from fedunlearn import api
from fedunlearn.graphs.protocols import with_split
from fedunlearn.tables.writing import write_graph
from tests.graphs import rng


@pytest.mark.parametrize("draw", HARD_GRAPHS.values())
def test_default_settings_keep_up_with_torch_geometric_on_the_graphs_pooled(draw, tmp_path):
    graphs = [with_split(draw(1500, rng(seed)), (0.4, 0.2, 0.4), rng(seed)) for seed in range(3)]
    (tmp_path / "clients").mkdir()
    for name, graph in zip("abc", graphs, strict=True):
        write_graph(tmp_path / "clients" / name, graph, np.arange(graph.size))
    store = api.train(tmp_path / "clients", tmp_path / "store")
    assert store.status().accuracy > pooled_accuracy(graphs, 0) - 0.015
    assert store.forget("c").accuracy > pooled_accuracy(graphs[:2], 0) - 0.015
