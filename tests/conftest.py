import os

import pytest
from hypothesis import settings

from fedunlearn import api
from fedunlearn.devices import fix_threads
from tests.graphs import save_npz, small_graph
from tests.memorising import memorising_federation
from tests.real_data import SHARED

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
fix_threads()


@pytest.fixture(scope="session", autouse=True)
def real_graphs(tmp_path_factory):
    """Link to the raw files, so that nothing is written beside them."""
    if "FEDUNLEARN_DATA" not in os.environ and (SHARED / "data/pyg").exists():
        os.environ["FEDUNLEARN_DATA"] = str(folder := tmp_path_factory.mktemp("data"))
        for raw in (SHARED / "data/pyg").glob("*/raw"):
            (folder / raw.parent.name).mkdir()
            (folder / raw.parent.name / "raw").symlink_to(raw)


@pytest.fixture(scope="session")
def small_npz(tmp_path_factory):
    return save_npz(tmp_path_factory.mktemp("graphs") / "small.npz", small_graph(300))


@pytest.fixture(scope="session")
def memorising(tmp_path_factory):
    """A trained store, to be copied before it is changed."""
    folder = tmp_path_factory.mktemp("memorising")
    return api.train(memorising_federation(folder), folder / "store", settings={"rounds": 15})
