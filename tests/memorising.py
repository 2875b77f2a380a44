"""A federation whose model has learnt its nodes by heart."""

from benchmarks.memorised import memorised
from fedunlearn.cli.main import main
from tests.graphs import rng, save_npz

LEAVER = "client-2"


def memorising_federation(folder):
    graph = save_npz(folder / "graph.npz", memorised(750, rng()))
    assert main(["split", str(graph), "--out", str(folder / "tables"), "--set", "clients=3"]) == 0
    return folder / "tables"
