"""The two protocols for requests within a graph: the second paper's text, and its code."""

from dataclasses import replace

import numpy as np

from fedunlearn.graphs.graph import UNLABELLED, Graph, Part
from fedunlearn.graphs.protocols import with_split, with_unit_rows

TRAIN_SHARE = 0.8
# The paper has no validation nodes, which `rebuild` and any tuning need.
VAL_SHARE = 0.08
POISONS = ("injection", "spread")
REQUESTS = ("client", "nodes", "edges", "features", *POISONS)


def prepare(graph: Graph, protocol: str, rng: np.random.Generator) -> Graph:
    if protocol == "clean":
        return with_split(graph, (TRAIN_SHARE - VAL_SHARE, VAL_SHARE, 1 - TRAIN_SHARE), rng)
    return _with_capped_split(with_unit_rows(graph), rng)


def _with_capped_split(graph: Graph, rng: np.random.Generator) -> Graph:
    """Every class gives equally many training nodes, so a small one has none left to test."""
    labelled = rng.permutation(np.flatnonzero(graph.labels != UNLABELLED))
    parts, cap = np.full(graph.size, Part.UNUSED), int(TRAIN_SHARE * len(labelled) / graph.classes)
    for label in range(graph.classes):
        parts[labelled[graph.labels[labelled] == label][:cap]] = Part.TRAIN
    rest = labelled[parts[labelled] == Part.UNUSED]
    tested = round(min((1 - TRAIN_SHARE) * len(labelled), TRAIN_SHARE * len(rest)))
    parts[rest[:tested]], parts[rest[tested:]] = Part.TEST, Part.VAL
    return replace(graph, parts=parts)


def defaults(protocol: str, request: str, dataset: str) -> dict[str, int | float | str]:
    """The paper's own settings. With one step a round, `fedadam` is its Adam."""
    slow = protocol == "paper" and request not in POISONS
    found: dict[str, int | float | str] = {
        "methods": "none,retrain,rebuild"
        + ",scrub" * (request not in ("edges", "features"))
        + ",megu",
        "partition": "metis",
        "trainer": "fedadam",
        "hidden": 16,
        "rounds": 200,
        "local-steps": 1,
        "learning-rate": 0.01 if slow else 0.025,
    }
    if request == "spread":
        found["poison-nodes"] = 200
    if request == "injection" and dataset in ("cora", "citeseer"):
        found["target-class"] = 1 if dataset == "cora" else 0
        if dataset == "citeseer" and protocol == "clean":
            found |= {"poison-nodes": 30, "trigger-size": 150}
    return found
