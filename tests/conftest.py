import pytest
from hypothesis import settings

from fedunlearn.devices import fix_threads
from tests.graphs import save_npz, small_graph

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
fix_threads()


@pytest.fixture(scope="session")
def small_npz(tmp_path_factory):
    return save_npz(tmp_path_factory.mktemp("graphs") / "small.npz", small_graph(300))
