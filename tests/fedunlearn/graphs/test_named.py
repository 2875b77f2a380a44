import os
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torch_geometric.datasets import Amazon, Planetoid

from fedunlearn.errors import InputError
from fedunlearn.graphs.named import load_named
from fedunlearn.offline import data_folder
from tests.graphs import assert_same_graph, save_npz, small_graph


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDUNLEARN_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on loopback, from which torch-geometric downloads."""
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as web:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for family in (Amazon, Planetoid):
            monkeypatch.setattr(family, "url", f"http://127.0.0.1:{web.server_port}/")
        threading.Thread(target=web.serve_forever).start()
        yield folder
        web.shutdown()


def test_a_data_set_is_downloaded_once(data, served):
    source = save_npz(served / "amazon_electronics_photo.npz", small_graph())
    assert_same_graph(load_named("photo"), small_graph())
    source.unlink()
    assert_same_graph(load_named("photo"), small_graph())


@pytest.mark.parametrize("name", ["photo", "cora"])
def test_a_failed_download_says_what_to_do_and_leaves_no_file(name, data, served):
    with pytest.raises(InputError, match=r"cannot download .* put its raw files in"):
        load_named(name)
    assert not [path for path in data.rglob("*") if path.is_file()]


def test_a_planetoid_file_cannot_run_code(data, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (data / "Cora/raw").mkdir(parents=True)
    (data / "Cora/raw/ind.cora.x").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(InputError, match="mkdir, which is not data"):
        load_named("cora")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("title", "sizes"),
    [
        ("Cora", (2708, 10556, 1433, 7)),
        ("CiteSeer", (3327, 9104, 3703, 6)),
        ("PubMed", (19717, 88648, 500, 3)),
        ("Photo", (7650, 238162, 745, 8)),
        ("CS", (18333, 163788, 6805, 15)),
    ],
)
def test_real_data_sets_have_their_published_sizes(title, sizes):
    if not (data_folder() / title / "raw").exists():
        pytest.skip(f"{title} has not been downloaded")
    graph = load_named(title.lower())
    assert (graph.size, graph.adjacency.nnz, graph.features.shape[1], graph.classes) == sizes
    assert np.array_equal(np.unique(graph.labels), np.arange(graph.classes))
