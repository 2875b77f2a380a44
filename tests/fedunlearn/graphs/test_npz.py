import numpy as np
import pytest
from scipy import sparse

from fedunlearn.errors import InputError
from fedunlearn.graphs import npz
from fedunlearn.graphs.npz import read_npz
from tests.graphs import assert_same_graph, save_npz, small_graph

GRAPH = small_graph()
LABELS, VALUES = GRAPH.labels, GRAPH.features.data
ONE_WAY = sparse.csr_array(sparse.triu(GRAPH.adjacency) * 2.5 + sparse.eye_array(60))

SAME = {
    "as written": {},
    "labels from 1, with gaps": {"labels": LABELS * 10 + 1},
    "labels as floats in a column": {"labels": LABELS[:, None].astype(float)},
    "labels as names": {"labels": np.array(["ant", " bee", "cat "])[LABELS]},
    "labels as bytes": {"labels": LABELS.astype(np.uint8)},
    "boolean features": {"attr_data": VALUES.astype(bool)},
    "dense features": {"attr_data": None, "attr_matrix": GRAPH.features.toarray()},
    "weighted one-way edges and loops": {
        f"adj_{part}": getattr(ONE_WAY, part) for part in ("data", "indices", "indptr")
    },
    "a pickle that is not needed": {"metadata": np.array({"a": 1}, dtype=object)},
}
REFUSED = {
    "no array 'labels'": {"labels": None},
    "no array 'adj_indptr'": {"adj_indptr": None},
    "59 labels": {"labels": LABELS[1:]},
    "has 1 classes": {"labels": LABELS * 0},
    "fractions": {"labels": LABELS + 0.5},
    "-1 for no label": {"labels": np.r_[-100, LABELS[1:]]},
    "infinite numbers": {"labels": np.r_[np.inf, LABELS[1:]]},
    "one class a node": {"labels": np.eye(3)[LABELS]},
    "plain numbers or text": {"labels": LABELS.astype(object)},
    "NaN or infinite value in row 0": {"attr_data": VALUES * np.nan},
    "'attr' has a NaN or infinite": {"attr_data": VALUES.astype(float) * 1e300},
    "'attr' is not a valid matrix": {"attr_data": VALUES.astype(str)},
    "'adj' is not a valid matrix": {"adj_indices": GRAPH.adjacency.indices + 60},
    "2,000,000 columns": {"attr_shape": np.array([60, 2_000_000])},
}


@pytest.mark.parametrize("form", SAME)
def test_other_ways_of_saving_give_the_same_graph(form, tmp_path):
    assert_same_graph(read_npz(save_npz(tmp_path / "g.npz", GRAPH, **SAME[form])), GRAPH)


def test_feature_values_are_kept(tmp_path):
    graph = read_npz(save_npz(tmp_path / "g.npz", GRAPH, attr_data=VALUES * -0.25))
    assert set(graph.features.data) == {-0.25}


@pytest.mark.parametrize("missing", [-1, np.nan])
def test_a_node_may_have_no_label(missing, tmp_path):
    graph = read_npz(save_npz(tmp_path / "g.npz", GRAPH, labels=np.r_[missing, LABELS[1:]]))
    assert (graph.classes, list(graph.labels)) == (3, [-1, *LABELS[1:]])


@pytest.mark.parametrize("cause", REFUSED)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(cause, tmp_path):
    with pytest.raises(InputError, match=rf"g\.npz.*{cause}"):
        read_npz(save_npz(tmp_path / "g.npz", GRAPH, **REFUSED[cause]))


@pytest.mark.parametrize("kept", [0, 10, 2000])
def test_a_file_cut_short_is_refused(kept, tmp_path):
    path = save_npz(tmp_path / "g.npz", GRAPH)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"not a whole \.npz"):
        read_npz(path)


def test_a_file_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        read_npz(save_npz(tmp_path / "g.npz", GRAPH))
