"""Check a GPU's results against the CPU's, and time a round on both beside the baseline's.

Run it as `python -m fedunlearn.speed.gpu`. It imports neither Flower nor Ray, so it calls the
clients' own step and takes the mean itself.
"""

import argparse
import sys
from collections.abc import Callable, Sequence

import numpy as np
import torch

from fedunlearn import learning
from fedunlearn.devices import cores, fix_threads
from fedunlearn.graphs.graph import Graph, Part
from fedunlearn.models.backbone import Backbone
from fedunlearn.models.gat import GAT
from fedunlearn.models.gcn import GCN
from fedunlearn.models.gcn_skip import GCN_SKIP
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.linear import BLEND
from fedunlearn.models.sage import SAGE
from fedunlearn.models.sgc import SGC
from fedunlearn.randomness import Dice
from fedunlearn.rebuild.sums import local_sums, safe_nodes, sketching_matrix
from fedunlearn.speed.baseline import Baseline, as_data
from fedunlearn.speed.generated import CLASSES, as_graph, draw_client
from fedunlearn.speed.timing import in_turns
from fedunlearn.weights import Weights, add, average, norm, on_device

BACKBONES: dict[str, Backbone] = {
    "gcn": GCN,
    "gcn-skip": GCN_SKIP,
    "sage": SAGE,
    "gat": GAT,
    "sgc": SGC,
}
CPU, CLIENTS, HIDDEN, STEPS, RATE = torch.device("cpu"), 10, 64, 3, 0.01
# Of a result's length. Adam's first steps follow a gradient's sign, which rounding can turn.
TOLERANCES = {"logits": 1e-4, "gradient": 1e-3, "training": 5e-2, "sums": 1e-3}


def draw_clients(nodes: int, *, words: bool) -> list[Graph]:
    graphs = []
    for number in range(CLIENTS):
        rng = Dice(number)("client")
        x, edges, labels = draw_client(nodes, 10 * nodes, 2000 if words else 100, rng)
        graphs.append(as_graph((x > 2.3).astype(np.float32) if words else x, edges, labels, rng))
    return graphs


def results(backbone: Backbone, graph: Graph, device: torch.device) -> dict[str, Weights]:
    dice, inputs = Dice(0), Inputs.of(graph, device)
    start = on_device(backbone.initial(graph.features.shape[1], HIDDEN, CLASSES, dice("")), device)
    trained = learning.train(backbone, start, inputs, steps=STEPS, rate=RATE, rng=dice("dropout"))
    omega = sketching_matrix(graph.features.shape[1], 8, seed=0)
    return {
        "sums": local_sums(inputs, safe_nodes(inputs), BLEND, omega, dice("probes")),
        "logits": {"all": backbone.logits(start, inputs)},
        "gradient": learning.training_gradient(backbone, start, inputs, dice("dropout")),
        "training": add(trained, start, -1),
    }


def agrees(name: str, graph: Graph, device: torch.device) -> bool:
    expected, found = (results(BACKBONES[name], graph, own) for own in (CPU, device))
    errors = {
        key: norm(add(on_device(found[key], CPU), own, -1)) / norm(own)
        for key, own in expected.items()
    }
    passed = all(error <= TOLERANCES[key] for key, error in errors.items())
    shown = "  ".join(f"{key} {error:.1e}" for key, error in errors.items())
    print(f"  {name:9} {shown}  {'agrees' if passed else 'DIFFERS'}")
    return passed


def our_round(
    graphs: Sequence[Graph], start: Weights, device: torch.device
) -> Callable[[], object]:
    """As in a federation, the graphs stay on the device, and the weights go there and back."""
    held, rng = [Inputs.of(graph, device) for graph in graphs], Dice(0)("dropout")
    sizes = [len(graph.nodes(Part.TRAIN)) for graph in graphs]

    def run() -> Weights:
        sent = on_device(start, device)
        models = [learning.train(GCN, sent, own, steps=STEPS, rate=RATE, rng=rng) for own in held]
        return average([on_device(model, CPU) for model in models], sizes)

    return run


def show_times(graphs: Sequence[Graph], device: torch.device) -> None:
    start = GCN.initial(graphs[0].features.shape[1], HIDDEN, CLASSES, Dice(0)(""))
    contestants: dict[str, Callable[[], object]] = {}
    for own in dict.fromkeys([CPU, device]):
        baseline = Baseline([as_data(graph, own) for graph in graphs], start, STEPS, RATE)
        baseline.pick_threads(cores() if own == CPU else 1, rounds=1)
        contestants[f"baseline on {own}"] = baseline.round
        contestants[f"ours on {own}"] = our_round(graphs, start, own)
    for name, seconds in in_turns(contestants, turns=5).items():
        print(f"  {name:18} {1000 * seconds:9.1f} ms a round")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="of each of the ten clients")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu rehearses")
    call = parser.parse_args(arguments)
    if call.nodes < 5 * CLASSES:
        parser.error(f"--nodes must be at least {5 * CLASSES}")
    if call.device == "cuda" and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU")
    fix_threads()
    device, verdicts = torch.device(call.device), []
    for words in (False, True):
        print("Sparse features" if words else "Dense features")
        graphs = draw_clients(call.nodes, words=words)
        verdicts += [agrees(name, graphs[0], device) for name in BACKBONES]
        show_times(graphs, device)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
